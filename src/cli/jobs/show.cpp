// jobs show and jobs export: one job, and its kept request.
#include <nlohmann/json.hpp>

#include "base/bytes.h"
#include "base/file.h"
#include "cli/comparison.h"
#include "cli/jobs/jobs.h"
#include "cli/phases.h"
#include "cli/setup.h"
#include "telemetry/history/kept_requests.h"

namespace filprove::cli {
namespace {

using telemetry::Entry;

// The job that the command line names.
struct JobChoice {
  void declare(Command& command) {
    command.text("ID", id, "", "The job's id; of several with that id, the latest");
    command.number("--number", number, "The job's number, in place of its id", 1, INT64_MAX)
        .excludes("ID");
  }

  [[nodiscard]] telemetry::Question question(const char* path) const {
    if (id.empty() && !number) fail(Fault::kUsage, "name a job by its id, or with --number");
    return {path, {{"id", id}, {"number", number ? std::to_string(*number) : ""}}};
  }

  std::string id;
  std::optional<uint64_t> number;
};

// Only a job that was done is set beside the usual ones: another stopped part of the way.
void print_phases(const Json& job) {
  const Json& usual = job.at("usual");
  const bool compares = !usual.is_null() && job.at("outcome") == "done";
  Table table("lrrr");
  table.add({"PHASE", "TIME", compares ? "USUAL" : "", compares ? "CHANGE" : ""});
  const auto add = [&](const std::string& name, double seconds, double other) {
    table.add({name, format_duration(Seconds(seconds)),
               compares ? format_duration(Seconds(other)) : "",
               compares ? signed_time(seconds - other) : ""});
  };
  const Json& own = job.at("phases");
  const Json others = compares ? usual.at("phases") : Json::object();
  for (const std::string_view phase : kPhaseNames) {
    const std::string name(phase);
    if (!own.contains(name) && !others.contains(name)) continue;
    add(name, own.value(name, 0.0), others.value(name, 0.0));
  }
  add("total", job.value("seconds", 0.0), compares ? usual.value("seconds", 0.0) : 0);
  table.print();
}

void print_job(const Json& job) {
  Table table("ll");
  const auto add = [&](const std::string& name, const std::string& value) {
    if (!value.empty() && value != "-") table.add({name, value});
  };
  add("job", concat(cell(job, "job"), " (number ", cell(job, "number"), ")"));
  add("started", started_cell(job));
  add("circuit", cell(job, job.at("circuit").is_null() ? "kind" : "circuit"));
  add("caller", cell(job, "caller"));
  if (!job.at("miner").is_null()) add("miner", "f0" + cell(job, "miner"));
  add("sectors", sectors_cell(job, 10));
  add("device", cell(job, "device"));
  add("outcome", concat(cell(job, "outcome"), job.at("slow") == true ? ", unusually slow" : "",
                        job.at("cold") == true ? ", cold start" : ""));
  add("reason", cell(job, "reason"));
  const std::string margin = margin_cell(job);
  add("margin",
      margin.starts_with('~') ? margin + ", an estimate: the caller gave no deadline" : margin);
  add("build", cell(job, "build"));
  add("driver", cell(job.at("setup"), "driver"));
  for (const auto& [name, value] :
       telemetry::describe_conditions(job.at("conditions").get<telemetry::Numbers>())) {
    add(name, value);
  }
  for (const Json& change : job.at("changes")) {
    add("unlike usual",
        telemetry::Changed{cell(change, "name"), cell(change, "before"), cell(change, "after")}
            .text());
  }
  add("request", job.at("request_kept") == true ? "kept for jobs export" : "not kept");
  table.print();
  if (job.at("phases").empty()) return;
  print_line("");
  print_phases(job);
}

struct Show {
  void declare(Command& command) {
    histories.declare(command);
    job.declare(command);
    add_trace_flag(command, trace);
    command.uses({"--config", "--json"});
    command.examples({"jobs show --number 41 --trace trace.json"});
  }

  [[nodiscard]] int run(const Options& options) const {
    if (histories.hosts.servers.size() > 1) fail(Fault::kUsage, "jobs show takes one --server");
    const Json found = histories.ask(options, job.question("/job")).at(0);
    if (!trace.empty()) {
      Json spans =
          histories.ask(options, {"/job/trace", {{"number", cell(found, "number")}}}).at(0);
      spans.erase("host");
      write_file(trace, spans.dump() + '\n');
    }
    options.json ? print_json(found) : print_job(found);
    return kDone;
  }

  Histories histories;
  JobChoice job;
  std::string trace;
};

struct Export {
  void declare(Command& command) {
    add_state_flag(command);
    job.declare(command);
    command.text("--out", out, "FILE", "Where to write the request").required();
    command.uses({"--config", "--json"});
    command.examples({"jobs export --number 41 --out request.json"});
  }

  [[nodiscard]] int run(const Options& options) const {
    require_writable(out);
    const std::filesystem::path folder = state_folder(options);
    telemetry::HistoryReader history(folder);
    const Entry entry = find_job(history, job.question("/job"));
    const std::filesystem::path kept = kept_request_path(folder, entry);
    std::error_code unreadable;
    if (!exists(kept, unreadable) && !unreadable) {
      fail(Fault::kInput, "the request of job '", entry.job, "' was not kept: ",
           is_worth_keeping(entry)
               ? "it had not been read, history.keep_requests was off, or it did not fit in "
                 "history.max_requests_size"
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
