#include "cli/jobs/jobs.h"

#include <nlohmann/json.hpp>

#include "base/log.h"
#include "cli/setup.h"

namespace filprove::cli {

std::filesystem::path state_folder(const Options& options) {
  std::filesystem::path folder = configuration(options).state_folder;
  std::error_code unreadable;
  if (!exists(telemetry::history_file(folder), unreadable) && !unreadable) {
    log_warn(
        "this folder has no history; name the daemon's with --state, or the daemon with --server",
        {{"folder", folder.string()}});
  }
  return folder;
}

void Histories::declare(Command& command) {
  add_state_flag(command);
  hosts.declare(command);
}

Json Histories::ask(const Options& options, const telemetry::Question& question) const {
  check(question);
  if (hosts.servers.empty()) return Json::array({answer(question, state_folder(options))});
  if (!options.state.empty()) fail(Fault::kUsage, "give --state or --server, not both");
  return hosts.ask_all(options, [&](const frontends::Client& client, Clock::duration timeout) {
    // Each daemon has its own clock and time zone, so ours settles the period.
    std::map<std::string, std::string> parameters = question.parameters;
    for (const char* end : {"since", "until"}) {
      std::string& time = parameters[end];
      if (!time.empty())
        time = telemetry::rfc3339(telemetry::parse_wall_time(time, telemetry::wall_now()));
    }
    const std::optional<std::string> text = client.query(question.path, parameters, timeout);
    if (!text) fail(Fault::kMachine, "the daemon is cuzk, or older than filprove 0.3.0");
    return Json::parse(*text);
  });
}

void add_period_flags(Command& command, telemetry::Question& question) {
  command.text("--since", question.parameters["since"], "TIME",
               "Only jobs that started at this time or later");
  command.text("--until", question.parameters["until"], "TIME",
               "Only jobs that started before this time");
  command.footer("A TIME is written as in 2026-03-01, 2026-03-01T23:15, or 12h for that long ago.");
}

std::string started_cell(const Json& job) {
  return telemetry::local_time(telemetry::parse_wall_time(cell(job, "started"), {}));
}

std::string margin_cell(const Json& job) {
  if (job.at("outcome") != "done" && job.at("outcome") != "timed_out") return "-";
  return job.at("estimated_margin_seconds").is_null()
             ? time_cell(job, "deadline_margin_seconds")
             : '~' + time_cell(job, "estimated_margin_seconds");
}

std::string sectors_cell(const Json& job, size_t max_shown) {
  const Json& sectors = job.at("sectors");
  if (sectors.empty()) return "-";
  std::string text;
  for (size_t i = 0; i < std::min(sectors.size(), max_shown); ++i) {
    text += concat(i > 0 ? ", " : "", sectors[i].dump());
  }
  return sectors.size() > max_shown ? concat(text, " +", sectors.size() - max_shown) : text;
}

}  // namespace filprove::cli
