// jobs show and jobs export: one job, and its kept request.
#include <nlohmann/json.hpp>

#include "base/bytes.h"
#include "base/file.h"
#include "cli/comparison.h"
#include "cli/jobs/jobs.h"
#include "cli/phases.h"
#include "cli/setup.h"
#include "telemetry/history/json.h"
#include "telemetry/history/kept_requests.h"

namespace filprove::cli {
namespace {

using telemetry::Entry;

// The job that the command line names.
struct JobChoice {
  void declare(Command& command) {
    add_state_flag(command);
    command.text("ID", id, "", "The job's id; of several with that id, the latest");
    command.number("--number", number, "The job's number, in place of its id", 1, INT64_MAX)
        .excludes("ID");
  }

  [[nodiscard]] Entry find(telemetry::HistoryReader& history) const {
    if (id.empty() && !number) fail(Fault::kUsage, "name a job by its id, or with --number");
    std::optional<Entry> entry =
        number ? history.find(static_cast<int64_t>(*number)) : history.find(id);
    if (entry) return std::move(*entry);
    fail(Fault::kInput, "the history has no finished job with the ",
         number ? concat("number ", *number) : concat("id '", id, "'"));
  }

  std::string id;
  std::optional<uint64_t> number;
};

void print_phases_beside_usual(const telemetry::JobReport& report) {
  const bool has_usual = report.usual_jobs > 0;
  Table table("lrrr");
  table.add({"PHASE", "TIME", has_usual ? "USUAL" : "", has_usual ? "CHANGE" : ""});
  const auto add = [&](const std::string& name, double seconds, double usual) {
    table.add({name, format_duration(Seconds(seconds)),
               has_usual ? format_duration(Seconds(usual)) : "",
               has_usual ? signed_time(seconds - usual) : ""});
  };
  telemetry::Numbers own = report.entry.phases;
  telemetry::Numbers usual = report.usual_phases;
  for (const std::string_view phase : kPhaseNames) {
    const std::string name(phase);
    if (own.contains(name) || usual.contains(name)) add(name, own[name], usual[name]);
  }
  add("total", report.entry.seconds, report.usual_seconds);
  table.print();
}

void print_report(const telemetry::JobReport& report) {
  const Entry& entry = report.entry;
  Table table("ll");
  const auto add = [&](const std::string& name, const std::string& value) {
    if (!value.empty()) table.add({name, value});
  };
  add("job", concat(entry.job, " (number ", entry.number, ")"));
  add("started", telemetry::local_time(entry.started));
  add("circuit", entry.circuit.empty() ? entry.kind : entry.circuit);
  add("device", entry.device);
  add("outcome", concat(entry.outcome, entry.slow ? ", unusually slow" : "",
                        entry.cold ? ", cold start" : ""));
  add("reason", entry.reason);
  add("build", entry.build());
  if (entry.setup.contains("driver")) add("driver", entry.setup.at("driver"));
  for (const auto& [name, value] : telemetry::describe_conditions(entry.conditions)) {
    add(name, value);
  }
  for (const telemetry::Changed& change : report.changes) add("unlike usual", change.text());
  add("request", report.request_kept ? "kept for jobs export" : "not kept");
  table.print();
  if (entry.phases.empty()) return;
  print_line("");
  print_phases_beside_usual(report);
}

struct Show {
  void declare(Command& command) {
    job.declare(command);
    add_trace_flag(command, trace);
    command.uses({"--config", "--json"});
    command.examples({"jobs show --number 41 --trace trace.json"});
  }

  [[nodiscard]] int run(const Options& options) const {
    const std::filesystem::path folder = state_folder(options);
    telemetry::HistoryReader history(folder);
    const telemetry::JobReport report(history, folder, job.find(history));
    if (!trace.empty()) write_file(trace, trace_of(report.entry));
    options.json ? print_json(as_json(report)) : print_report(report);
    return kDone;
  }

  JobChoice job;
  std::string trace;
};

struct Export {
  void declare(Command& command) {
    job.declare(command);
    command.text("--out", out, "FILE", "Where to write the request").required();
    command.uses({"--config", "--json"});
    command.examples({"jobs export --number 41 --out request.json"});
  }

  [[nodiscard]] int run(const Options& options) const {
    require_writable(out);
    const std::filesystem::path folder = state_folder(options);
    telemetry::HistoryReader history(folder);
    const Entry entry = job.find(history);
    const std::filesystem::path kept = kept_request_path(folder, entry);
    std::error_code unreadable;
    if (!exists(kept, unreadable) && !unreadable) {
      fail(Fault::kInput, "the request of job '", entry.job, "' was not kept: ",
           is_worth_keeping(entry)
               ? "history.keep_requests was off, or it did not fit in history.max_requests_size"
               : "only those of failed, timed-out and unusually slow jobs are");
    }
    telemetry::write_private_file(out, read_file(kept));
    if (options.json) {
      print_json({{"job", entry.job}, {"number", entry.number}, {"out", out}});
    } else if (std::filesystem::is_regular_file(std::filesystem::symlink_status(out))) {
      print_text("wrote the request of job ", entry.job, " to ", out);
    }
    return kDone;
  }

  JobChoice job;
  std::string out;
};

}  // namespace

void add_jobs_show(Command& parent) {
  parent.add<Show>("show", "Show one job, with its phases beside the usual ones");
}

void add_jobs_export(Command& parent) {
  parent.add<Export>("export", "Write a job's kept request to a file, for --request");
}

}  // namespace filprove::cli
