// jobs: the finished jobs, newest first.
#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/bytes.h"
#include "base/log.h"
#include "cli/commands.h"
#include "cli/jobs/jobs.h"
#include "cli/phases.h"
#include "cli/setup.h"
#include "telemetry/history/json.h"

namespace filprove::cli {
namespace {

std::string note_on(const telemetry::Entry& entry) {
  constexpr size_t kMaxBytes = 100;
  if (entry.reason.empty()) return entry.slow ? "unusually slow" : entry.cold ? "cold start" : "";
  if (entry.reason.size() <= kMaxBytes) return entry.reason;
  const size_t space = entry.reason.rfind(' ', kMaxBytes);
  return entry.reason.substr(0, std::min(space, kMaxBytes)) + "...";
}

void print_jobs(std::span<const telemetry::Entry> entries) {
  Table table("rllllrrl");
  table.add({"NUMBER", "STARTED", "JOB", "CIRCUIT", "OUTCOME", "TIME", "QUEUE", "NOTE"});
  for (const telemetry::Entry& entry : entries) {
    const auto queue = entry.phases.find("queue");
    table.add({std::to_string(entry.number), telemetry::local_time(entry.started), entry.job,
               entry.circuit.empty() ? entry.kind : entry.circuit, entry.outcome,
               entry.seconds > 0 ? format_duration(Seconds(entry.seconds)) : "-",
               queue != entry.phases.end() ? format_duration(Seconds(queue->second)) : "-",
               note_on(entry)});
  }
  table.print();
}

struct Jobs {
  void declare(Command& command) {
    add_state_flag(command);
    command.text("--circuit", circuit, "ID", "Only jobs of this circuit").circuit_name();
    command.text("--outcome", outcome, "NAME",
                 "done, failed, cancelled, timed_out, refused or interrupted");
    command.text("--since", since, "TIME", "Only jobs that started at this time or later");
    command.text("--until", until, "TIME", "Only jobs that started before this time");
    command.text("--search", search, "TEXT", "Only jobs with this text in their id or reason");
    command.flag("--slow", slow, "Only proofs that were unusually slow");
    command.text("--longer-than", longer_than, "DURATION",
                 "Only jobs that took at least this long");
    command.number("--limit", limit, "How many jobs to list [50]", 1, 1'000'000);
    command.footer(
        "A TIME is written as in 2026-03-01, 2026-03-01T23:15, or 12h for that long ago.");
    command.uses({"--config", "--json"});
    command.examples({"jobs --since 24h --slow", "jobs --outcome failed --json"});
    add_jobs_show(command);
    add_jobs_export(command);
    add_jobs_compare(command);
  }

  [[nodiscard]] int run(const Options& options) const {
    if (!outcome.empty() && std::ranges::count(telemetry::kOutcomes, outcome) == 0) {
      fail(Fault::kUsage, "'", outcome,
           "' is not an outcome; use done, failed, cancelled, timed_out, refused or interrupted");
    }
    const telemetry::JobFilter filter{
        .period = telemetry::Period::parse(since, until, telemetry::wall_now()),
        .text = search,
        .outcome = outcome,
        .circuit = circuit.empty() ? "" : filecoin::CircuitId::parse(circuit).name(),
        .only_slow = slow,
        .least_seconds = longer_than.empty() ? 0 : Seconds(parse_duration(longer_than)).count(),
        .limit = limit};
    const auto entries = telemetry::HistoryReader(state_folder(options)).list(filter);
    if (options.json) {
      print_json({{"jobs", as_json(entries)}});
    } else if (entries.empty()) {
      print_line("no job matches");
    } else {
      print_jobs(entries);
    }
    return kDone;
  }

  std::string circuit;
  std::string outcome;
  std::string since;
  std::string until;
  std::string search;
  std::string longer_than;
  bool slow = false;
  uint64_t limit = 50;
};

}  // namespace

std::filesystem::path state_folder(const Options& options) {
  std::filesystem::path folder = configuration(options).state_folder;
  std::error_code unreadable;
  if (!exists(telemetry::history_file(folder), unreadable) && !unreadable) {
    log_warn("this folder has no history; name the daemon's state folder with --state",
             {{"folder", folder.string()}});
  }
  return folder;
}

void add_jobs(Command& parent) { parent.add<Jobs>("jobs", "List, show and compare finished jobs"); }

}  // namespace filprove::cli
