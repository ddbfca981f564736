// The commands about a daemon: serve and status.
#include <cstdlib>
#include <nlohmann/json.hpp>

#include "base/bytes.h"
#include "base/log.h"
#include "cli/commands.h"
#include "cli/console.h"
#include "cli/setup.h"
#include "server/serve.h"

namespace filprove::cli {
namespace {

// As in cuzk, RUST_LOG wins over the flag, and the flag over the file.
void set_up_log(const Options& options, const server::Config& config) {
  if (options.log_format.empty() && !config.log_format.empty()) {
    set_log_format(parse_log_format(config.log_format));
  }
  if (options.log_level.empty() && !config.log_level.empty()) {
    set_log_level(parse_log_level(config.log_level));
  }
  const char* const filter = std::getenv("RUST_LOG");
  if (filter == nullptr || *filter == '\0') return;
  try {
    set_log_level(parse_log_level(filter));
  } catch (const Error& error) {
    log_warn(concat("RUST_LOG is ignored: ", error.what()));
  }
}

Json status_as_json(const server::RemoteStatus& status) {
  Json json = {{"uptime_seconds", status.uptime_seconds},
               {"total_proofs_completed", status.total_proofs_completed},
               {"total_proofs_failed", status.total_proofs_failed},
               {"devices", Json::array()},
               {"keys", Json::array()},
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
                            {"ref_count", key.ref_count}});
  }
  for (const auto& queue : status.queues) {
    json["queues"].push_back({{"proof_kind", queue.proof_kind},
                              {"pending", queue.pending},
                              {"in_progress", queue.in_progress}});
  }
  return json;
}

void print_status(const server::RemoteStatus& status) {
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
  Table keys("llrr");
  keys.add({"KEY", "TIER", "SIZE", "USERS"});
  for (const auto& key : status.keys) {
    keys.add({key.circuit_id, std::string(engine::tier_name(key.tier)), format_size(key.size_bytes),
              concat(key.ref_count)});
  }
  Table queues("lrr");
  queues.add({"QUEUE", "WAITING", "RUNNING"});
  for (const auto& queue : status.queues) {
    queues.add({queue.proof_kind, concat(queue.pending), concat(queue.in_progress)});
  }
  print_text("up ", format_duration(std::chrono::seconds(status.uptime_seconds)), "; ",
             status.total_proofs_completed, " completed, ", status.total_proofs_failed, " failed");
  for (const Table* table : {&devices, &keys, &queues}) {
    print_line("");
    table->print();
  }
}

}  // namespace

int run_serve(const Options& options) {
  const server::Config config = configuration(options);
  set_up_log(options, config);
  server::serve(config);
  return kDone;
}

int run_status(const Options& options) {
  const server::RemoteStatus status = connect(options)->status();
  if (options.json) {
    print_json(status_as_json(status));
  } else {
    print_status(status);
  }
  return kDone;
}

}  // namespace filprove::cli
