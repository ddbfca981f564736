#include "frontends/damocles/messages.h"

#include <absl/strings/str_join.h>

#include "base/text.h"
#include "filecoin/excerpt.h"
#include "filecoin/porep/seal.h"
#include "filecoin/spelling.h"

namespace filprove::frontends::damocles {
namespace {

using filecoin::Kind;

constexpr size_t kMaxPartitions = 16;

filecoin::Request read_c2(const JsonObject& task) {
  const uint64_t miner = task["miner_id"].integer();
  const auto id = filecoin::porep::prover_id(miner);
  if (const JsonText prover = task["prover_id"];
      prover.listed_bytes() != std::string(id.begin(), id.end())) {
    prover.reject("is not that of miner ", miner);
  }
  return filecoin::porep_request(task["c1out"].text(), miner, task["sector_id"].integer());
}

filecoin::Request read_snap(const JsonObject& task) {
  filecoin::Request request{.kind = Kind::kSnap,
                            .comm_r_old = task["comm_r_old"].listed_bytes(),
                            .comm_r_new = task["comm_r_new"].listed_bytes(),
                            .comm_d_new = task["comm_d_new"].listed_bytes()};
  const JsonText type = task["registered_proof"];
  try {
    request.registered_proof = filecoin::parse_proof_type(type.string(), Kind::kSnap, type.name());
  } catch (const Error& error) {
    fail(Fault::kInput, error.what());
  }
  // The spelling is Damocles's.
  for (const JsonText& partition : task["vannilla_proofs"].list(kMaxPartitions)) {
    request.vanilla_proofs.push_back(partition.listed_bytes());
  }
  return request;
}

}  // namespace

Kind parse_stage(std::string_view name) {
  for (const Kind kind : {Kind::kPorep, Kind::kSnap}) {
    if (name == stage_name(kind)) return kind;
  }
  fail(Fault::kUsage, "there is no processor for the stage ", filecoin::excerpt(name),
       "; choose c2 or snap_prove");
}

std::string_view stage_name(Kind kind) { return kind == Kind::kPorep ? "c2" : "snap_prove"; }

filecoin::Request read_task(Kind kind, const JsonText& task) {
  return kind == Kind::kPorep ? read_c2(task.object()) : read_snap(task.object());
}

std::string ready_line(Kind kind) { return concat(stage_name(kind), " processor ready\n"); }

std::string proof_line(Kind kind, uint64_t id, std::string_view proof) {
  std::vector<int> numbers;
  for (const char byte : proof) numbers.push_back(static_cast<uint8_t>(byte));
  std::string output = concat('[', absl::StrJoin(numbers, ","), ']');
  if (kind == Kind::kPorep) output = concat(R"({"proof":)", output, '}');
  return concat(R"({"id":)", id, R"(,"err_msg":null,"output":)", output, "}\n");
}

std::string error_line(uint64_t id, std::string_view message) {
  return concat(R"({"id":)", id, R"(,"err_msg":)", json_string(message), ",\"output\":null}\n");
}

}  // namespace filprove::frontends::damocles
