#include "frontends/damocles/messages.h"

#include <absl/strings/str_join.h>

#include "base/text.h"
#include "filecoin/porep/seal.h"
#include "filecoin/spelling.h"

namespace filprove::frontends::damocles {
namespace {

using filecoin::Kind;

constexpr size_t kMaxPartitions = 16;
constexpr std::array<std::string_view, 6> kStageNames = {
    "pc2", "c2", "snap_encode", "snap_prove", "window_post", "winning_post"};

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

std::optional<Stage> stage_named(std::string_view name) {
  for (size_t i = 0; i < kStageNames.size(); ++i) {
    if (name == kStageNames[i]) return static_cast<Stage>(i);
  }
  return std::nullopt;
}

std::string stage_names() { return absl::StrJoin(kStageNames, ", "); }

filecoin::Request read_task(Kind kind, const JsonText& task) {
  return kind == Kind::kPorep ? read_c2(task.object()) : read_snap(task.object());
}

std::string proof_output(Kind kind, std::string_view proof) {
  std::vector<int> numbers;
  for (const char byte : proof) numbers.push_back(static_cast<uint8_t>(byte));
  const std::string list = concat('[', absl::StrJoin(numbers, ","), ']');
  return kind == Kind::kPorep ? concat(R"({"proof":)", list, '}') : list;
}

std::string ready_line(Stage stage) {
  return concat(kStageNames.at(static_cast<size_t>(stage)), " processor ready\n");
}

std::string output_line(uint64_t id, std::string_view output) {
  return concat(R"({"id":)", id, R"(,"err_msg":null,"output":)", output, "}\n");
}

std::string error_line(uint64_t id, std::string_view message) {
  return concat(R"({"id":)", id, R"(,"err_msg":)", json_string(message), ",\"output\":null}\n");
}

}  // namespace filprove::frontends::damocles
