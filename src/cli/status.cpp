// status: what a daemon is doing.
#include <cmath>
#include <nlohmann/json.hpp>

#include "base/bytes.h"
#include "cli/commands.h"
#include "cli/console.h"
#include "cli/setup.h"

namespace filprove::cli {
namespace {

Json status_as_json(const frontends::RemoteStatus& status) {
  Json json = {{"version", status.version},
               {"commit", status.commit},
               {"uptime_seconds", status.uptime_seconds},
               {"total_proofs_completed", status.total_proofs_completed},
               {"total_proofs_failed", status.total_proofs_failed},
               {"devices", Json::array()},
               {"keys", Json::array()},
               {"derivations", Json::array()},
               {"queues", Json::array()}};
  for (const auto& gpu : status.gpus) {
    json["devices"].push_back({{"ordinal", gpu.ordinal},
                               {"name", gpu.name},
                               {"vram_total_bytes", gpu.vram_total_bytes},
                               {"vram_free_bytes", gpu.vram_free_bytes},
                               {"vram_used_bytes", gpu.vram_used_bytes},
                               {"vram_peak_bytes", gpu.vram_peak_bytes},
                               {"current_job_id", gpu.current_job_id},
                               {"current_proof_kind", gpu.current_proof_kind},
                               {"problem", gpu.problem}});
  }
  for (const auto& key : status.keys) {
    json["keys"].push_back({{"circuit_id", key.circuit_id},
                            {"tier", engine::tier_name(key.tier)},
                            {"size_bytes", key.size_bytes},
                            {"ref_count", key.ref_count},
                            {"state", key.state},
                            {"problem", key.problem}});
  }
  for (const auto& derivation : status.derivations) {
    json["derivations"].push_back({{"circuit_id", derivation.circuit_id},
                                   {"state", derivation.state},
                                   {"percent", derivation.percent},
                                   {"problem", derivation.problem}});
  }
  for (const auto& queue : status.queues) {
    json["queues"].push_back({{"proof_kind", queue.proof_kind},
                              {"pending", queue.pending},
                              {"in_progress", queue.in_progress}});
  }
  return json;
}

void print_status(const frontends::RemoteStatus& status) {
  Table devices("llrrl");
  devices.add({"DEVICE", "NAME", "VRAM USED", "VRAM FREE", "STATE"});
  for (const auto& gpu : status.gpus) {
    const auto size = [&](uint64_t bytes) {
      return gpu.vram_total_bytes > 0 ? format_size(bytes) : "-";
    };
    std::string state = "idle";
    if (!gpu.current_job_id.empty()) state = gpu.current_proof_kind + " " + gpu.current_job_id;
    if (!gpu.problem.empty()) state = "out of service: " + gpu.problem;
    devices.add({concat(gpu.ordinal), gpu.name, size(gpu.vram_used_bytes),
                 size(gpu.vram_free_bytes), state});
  }
  Table keys("llrrl");
  keys.add({"KEY", "TIER", "SIZE", "USERS", "FILE"});
  for (const auto& key : status.keys) {
    keys.add({key.circuit_id, std::string(engine::tier_name(key.tier)), format_size(key.size_bytes),
              concat(key.ref_count),
              key.problem.empty() ? key.state : key.state + ": " + key.problem});
  }
  Table queues("lrr");
  queues.add({"QUEUE", "WAITING", "RUNNING"});
  for (const auto& queue : status.queues) {
    queues.add({queue.proof_kind, concat(queue.pending), concat(queue.in_progress)});
  }
  if (!status.version.empty()) print_text("filprove ", status.version, " (", status.commit, ")");
  print_text("up ", format_duration(std::chrono::seconds(status.uptime_seconds)), "; ",
             status.total_proofs_completed, " completed, ", status.total_proofs_failed, " failed");
  for (const Table* table : {&devices, &keys, &queues}) {
    print_line("");
    table->print();
  }
  if (status.derivations.empty()) return;
  Table derivations("lrll");
  derivations.add({"DERIVED KEY", "DONE", "STATE"});
  for (const auto& one : status.derivations) {
    derivations.add({one.circuit_id, concat(std::floor(one.percent), "%"), one.state, one.problem});
  }
  print_line("");
  derivations.print();
}

struct Status {
  void declare(Command& command) {
    add_server_flags(command);
    command.footer("Without --server it asks at daemon.listen of the configuration file.");
    command.uses({"--config", "--json"});
    command.examples({"status", "status --server 10.0.0.5:9820 --json"});
  }
  [[nodiscard]] int run(const Options& options) const;
};

int Status::run(const Options& options) const {
  const frontends::RemoteStatus status = connect(with_default_server(options))->status();
  if (options.json) {
    print_json(status_as_json(status));
  } else {
    print_status(status);
  }
  return kDone;
}

}  // namespace

void add_status(Command& parent) {
  parent.add<Status>("status", "Show a daemon's devices, keys and queue");
}

}  // namespace filprove::cli
