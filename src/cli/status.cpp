// status: what one or several daemons are doing.
#include <absl/strings/str_join.h>

#include <cmath>
#include <nlohmann/json.hpp>

#include "base/bytes.h"
#include "cli/commands.h"
#include "cli/hosts.h"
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

// cuzk and earlier releases know only GetStatus.
Json ask_status(const frontends::Client& client, Clock::duration timeout) {
  const std::optional<std::string> text = client.query("/status", {}, timeout);
  Json status = status_as_json(client.status());
  if (!text) return status;
  const Json more = Json::parse(*text);
  for (const char* name :
       {"state", "ready", "unready_reason", "required", "links", "calls", "post"}) {
    status[name] = more.value(name, Json());
  }
  status["jobs"] = more.at("queue");
  for (size_t i = 0; i < std::min(status["devices"].size(), more.at("devices").size()); ++i) {
    status["devices"][i]["tuning"] = more["devices"][i].value("tuning", Json());
  }
  return status;
}

std::string readiness_of(const Json& status) {
  if (!status.contains("ready")) return "unknown";
  return status.at("ready") == true ? "ready" : "not ready: " + cell(status, "unready_reason");
}

std::string size_cell(const Json& object, const char* name) {
  return format_size(object.at(name).get<uint64_t>());
}

// Nothing, if the status has no such items.
void print_items(const Json& status, const char* list, const char* alignments,
                 std::vector<std::string> headings,
                 const std::function<std::vector<std::string>(const Json&)>& row_of) {
  if (status.value(list, Json()).empty()) return;
  Table table(alignments);
  table.add(std::move(headings));
  for (const Json& item : status.at(list)) table.add(row_of(item));
  print_line("");
  table.print();
}

using Row = std::vector<std::string>;

Row device_row(const Json& gpu) {
  const bool has_memory = gpu.at("vram_total_bytes") > 0;
  std::string state = "idle";
  if (!cell(gpu, "current_job_id").empty()) {
    state = concat(cell(gpu, "current_proof_kind"), ' ', cell(gpu, "current_job_id"));
  }
  if (!cell(gpu, "problem").empty()) state = "out of service: " + cell(gpu, "problem");
  return {cell(gpu, "ordinal"), cell(gpu, "name"),
          has_memory ? size_cell(gpu, "vram_used_bytes") : "-",
          has_memory ? size_cell(gpu, "vram_free_bytes") : "-", state};
}

Row key_row(const Json& key) {
  const std::string problem = cell(key, "problem");
  return {cell(key, "circuit_id"), cell(key, "tier"), size_cell(key, "size_bytes"),
          cell(key, "ref_count"), concat(cell(key, "state"), problem.empty() ? "" : ": ", problem)};
}

Row link_row(const Json& link) {
  std::string state = link.at("registered") == true ? "registered" : "not registered";
  if (!link.at("problem").is_null()) state += ": " + cell(link, "problem");
  for (const Json& url : link.at("silent_storage"))
    state += "; no answer from " + url.get<std::string>();
  return {cell(link, "name"), time_cell(link, "last_call_secs_ago"), state};
}

void print_status(const Json& status) {
  if (!cell(status, "version").empty()) {
    print_text("filprove ", cell(status, "version"), " (", cell(status, "commit"), ")");
  }
  print_text("up ", time_cell(status, "uptime_seconds"), "; ",
             cell(status, "total_proofs_completed"), " completed, ",
             cell(status, "total_proofs_failed"), " failed");
  if (status.contains("ready")) print_text(readiness_of(status));
  print_items(status, "devices", "llrrl", {"DEVICE", "NAME", "VRAM USED", "VRAM FREE", "STATE"},
              device_row);
  print_items(status, "keys", "llrrl", {"KEY", "TIER", "SIZE", "USERS", "FILE"}, key_row);
  print_items(status, "required", "ll", {"REQUIRED", "STATE"}, [](const Json& one) -> Row {
    return {cell(one, "circuit_id"),
            one.at("problem").is_null() ? "can be proved" : cell(one, "problem")};
  });
  print_items(status, "links", "lrl", {"LINK", "LAST CALL", "STATE"}, link_row);
  print_items(status, "queues", "lrr", {"QUEUE", "WAITING", "RUNNING"}, [](const Json& one) -> Row {
    return {cell(one, "proof_kind"), cell(one, "pending"), cell(one, "in_progress")};
  });
  print_items(status, "jobs", "llrll", {"JOB", "KIND", "AGE", "STATE", "WAITS FOR"},
              [](const Json& job) -> Row {
                return {cell(job, "job_id"), cell(job, "proof_kind"), time_cell(job, "age_secs"),
                        cell(job, "state"), cell(job, "reason")};
              });
  print_items(status, "calls", "llrl", {"CALL AT A FULL QUEUE", "KIND", "AGE", "WAITS FOR"},
              [](const Json& call) -> Row {
                return {cell(call, "job_id"), cell(call, "proof_kind"), time_cell(call, "age_secs"),
                        cell(call, "reason")};
              });
  print_items(status, "post", "llrr", {"POST", "RESULT", "COUNT", "LAST, AGO"},
              [](const Json& one) -> Row {
                return {cell(one, "proof_kind"), cell(one, "result"), cell(one, "count"),
                        time_cell(one, "secs_ago")};
              });
  print_items(status, "derivations", "lrll", {"DERIVED KEY", "DONE", "STATE"},
              [](const Json& one) -> Row {
                return {cell(one, "circuit_id"), concat(std::floor(one.value("percent", 0.0)), "%"),
                        cell(one, "state"), cell(one, "problem")};
              });
}

Row host_row(const Json& status) {
  if (status.contains("error")) {
    return {cell(status, "host"),
            "-",
            "-",
            "-",
            "-",
            "-",
            "-",
            "-",
            "-",
            "no answer: " + cell(status, "error")};
  }
  size_t in_service = 0;
  for (const Json& gpu : status.at("devices")) in_service += cell(gpu, "problem").empty() ? 1 : 0;
  uint64_t running = 0;
  uint64_t waiting = status.value("calls", Json()).size();
  for (const Json& queue : status.at("queues")) {
    running += queue.at("in_progress").get<uint64_t>();
    waiting += queue.at("pending").get<uint64_t>();
  }
  std::map<std::string, uint64_t> troubles;
  for (const Json& one : status.value("post", Json())) {
    if (one.at("result") != "on_time")
      troubles[cell(one, "result")] += one.at("count").get<uint64_t>();
  }
  return {cell(status, "host"),
          cell(status, "version"),
          time_cell(status, "uptime_seconds"),
          concat(in_service, '/', status.at("devices").size()),
          concat(running),
          concat(waiting),
          cell(status, "total_proofs_completed"),
          cell(status, "total_proofs_failed"),
          troubles.empty() ? "-" : absl::StrJoin(troubles, ", ", absl::PairFormatter(" ")),
          readiness_of(status)};
}

void print_fleet(const Json& answers) {
  Table table("llrrrrrrll");
  table.add({"HOST", "VERSION", "UP", "CARDS", "RUNNING", "WAITING", "DONE", "FAILED",
             "POST NOT ON TIME", "STATE"});
  for (const Json& status : answers) table.add(host_row(status));
  table.print();
}

struct Status {
  void declare(Command& command) {
    hosts.declare(command);
    command.footer("Without --server it asks at daemon.listen of the configuration file.");
    command.uses({"--config", "--json"});
    command.examples({"status", "status --server 10.0.0.5:9820 --server 10.0.0.6:9820 --json"});
  }

  [[nodiscard]] int run(const Options& options) const {
    Hosts asked = hosts;
    if (asked.servers.empty()) asked.servers = {with_default_server(options).server};
    const Json answers = asked.ask_all(options, ask_status);
    if (asked.servers.size() == 1) {
      options.json ? print_json(answers.at(0)) : print_status(answers.at(0));
    } else {
      options.json ? print_json({{"hosts", answers}}) : print_fleet(answers);
    }
    return exit_status_of(answers);
  }

  Hosts hosts;
};

}  // namespace

void add_status(Command& parent) {
  parent.add<Status>("status",
                     "Show a daemon's devices, keys and queue, or a line for each of several");
}

}  // namespace filprove::cli
