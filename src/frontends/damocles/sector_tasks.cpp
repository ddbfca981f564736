#include "frontends/damocles/sector_tasks.h"

#include <absl/strings/str_join.h>

#include "base/text.h"
#include "filecoin/porep/base64.h"
#include "filecoin/proof_kind.h"
#include "filecoin/spelling.h"
#include "sectors/tree_d.h"

namespace filprove::frontends::damocles {
namespace {

constexpr size_t kMaxPieces = 1 << 20;
constexpr size_t kMaxReplicas = 1 << 20;

Fr element(const JsonText& value) {
  return filecoin::element_field(value.listed_bytes(), value.name());
}

std::string listed(const Fr& value) {
  const Bytes32 bytes = value.to_bytes();
  return concat('[', absl::StrJoin(std::vector<int>(bytes.begin(), bytes.end()), ","), ']');
}

std::filesystem::path path(const JsonText& value) {
  std::string text = value.string();
  if (text.empty() || text.find('\0') != std::string::npos) value.reject("is not a path");
  return text;
}

// A wrong proof type is the task's fault here, and not a flag's.
auto parsed(const JsonText& type, const auto& parse) {
  try {
    return parse(type.string(), type.name());
  } catch (const Error& error) {
    fail(Fault::kInput, error.what());
  }
}

}  // namespace

Pc2Task Pc2Task::read(const JsonObject& task) {
  const JsonObject pc1 = task["pc1out"].object();
  const JsonText type = pc1["registered_proof"];
  return {type.string(),
          {parsed(type, sectors::Shape::of_proof_type), path(task["cache_dir"]),
           path(task["sealed_file"])},
          element(pc1["comm_d"])};
}

std::string Pc2Task::output(const sectors::Commitments& sealed) const {
  return concat(R"({"registered_proof":)", json_string(proof_type), R"(,"comm_r":)",
                listed(sealed.comm_r), R"(,"comm_d":)", listed(sealed.comm_d), '}');
}

EncodeTask EncodeTask::read(const JsonObject& task) {
  // The update types have the names and numbers of the first seal types.
  const sectors::Shape shape = parsed(task["registered_proof"], sectors::Shape::of_proof_type);
  std::vector<sectors::DataPiece> pieces;
  for (const JsonText& text : task["piece_infos"].list(kMaxPieces)) {
    const JsonObject piece = text.object();
    pieces.push_back({element(piece["commitment"]), piece["size"].integer()});
  }
  return {{shape, path(task["sector_cache_path"]), path(task["sector_path"])},
          {shape, path(task["new_cache_path"]), path(task["new_replica_path"])},
          path(task["staged_data_path"]),
          sectors::data_commitment(shape, pieces)};
}

std::string EncodeTask::output(const sectors::Commitments& updated) {
  return concat(R"({"comm_r_new":)", listed(updated.comm_r), R"(,"comm_r_last_new":)",
                listed(updated.comm_r_last), R"(,"comm_d_new":)", listed(updated.comm_d), '}');
}

PostTask PostTask::read(filecoin::Kind kind, const JsonObject& task) {
  const auto parse_type = [kind](std::string_view text, std::string_view what) {
    return filecoin::parse_proof_type(text, kind, what);
  };
  PostTask result{{.kind = kind,
                   .registered_proof = parsed(task["proof_type"], parse_type),
                   .miner_id = task["miner_id"].integer(),
                   .randomness = task["seed"].listed_bytes()}};
  for (const JsonText& text : task["replicas"].list(kMaxReplicas)) {
    const JsonObject replica = text.object();
    result.replicas.push_back({replica["sector_id"].integer(), element(replica["comm_r"]),
                               replica["cache_dir"].string(), replica["sealed_file"].string()});
  }
  return result;
}

std::string PostTask::output(std::string_view proof, std::span<const uint64_t> faults) const {
  std::string digits;
  if (!proof.empty()) filecoin::porep::append_base64(digits, proof);
  const std::string proofs =
      concat(R"({"proofs":[)", proof.empty() ? "" : json_string(digits), ']');
  if (post.kind == filecoin::Kind::kWinningPost) return proofs + '}';
  return concat(proofs, R"(,"faults":[)", absl::StrJoin(faults, ","), "]}");
}

}  // namespace filprove::frontends::damocles
