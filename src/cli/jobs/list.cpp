// jobs: the finished jobs, newest first.
#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/log.h"
#include "cli/commands.h"
#include "cli/jobs/jobs.h"

namespace filprove::cli {
namespace {

constexpr size_t kMaxJobsFromServer = 1000;

std::string shortened(const std::string& text, size_t max_bytes) {
  if (text.size() <= max_bytes) return text;
  while (max_bytes > 0 && (text[max_bytes] & 0xc0) == 0x80) --max_bytes;  // within a UTF-8 letter
  return text.substr(0, max_bytes) + "...";
}

std::string note_on(const Json& job) {
  if (!job.at("reason").is_null()) return shortened(cell(job, "reason"), 100);
  if (job.at("slow") == true) return "unusually slow";
  return job.at("cold") == true ? "cold start" : "";
}

void print_jobs(const Json& jobs, bool with_hosts) {
  Table table(with_hosts ? "lrllllllrrrl" : "rllllllrrrl");
  const auto add = [&](std::vector<std::string> cells) {
    if (!with_hosts) cells.erase(cells.begin());
    table.add(std::move(cells));
  };
  add({"HOST", "NUMBER", "STARTED", "JOB", "CIRCUIT", "MINER", "SECTORS", "OUTCOME", "TIME",
       "QUEUE", "MARGIN", "NOTE"});
  for (const Json& job : jobs) {
    add({cell(job, "host"), cell(job, "number"), started_cell(job), shortened(cell(job, "job"), 40),
         cell(job, job.at("circuit").is_null() ? "kind" : "circuit"),
         (job.at("miner").is_null() ? "" : "f0") + cell(job, "miner"), sectors_cell(job, 1),
         cell(job, "outcome"), job.at("seconds") > 0 ? time_cell(job, "seconds") : "-",
         time_cell(job.at("phases"), "queue"), margin_cell(job), note_on(job)});
  }
  table.print();
}

struct Jobs {
  void declare(Command& command) {
    auto& given = question.parameters;
    histories.declare(command);
    command.text("--miner", given["miner"], "MINER", "Only jobs of this miner, as in f01000");
    command.number("--sector", sector, "Only jobs about this sector", 0, INT64_MAX);
    command.text("--kind", given["kind"], "KIND", "porep, snap, wpost, winning or trees");
    command.text("--circuit", given["circuit"], "ID", "Only jobs of this circuit").circuit_name();
    command.text("--outcome", given["outcome"], "NAME",
                 "done, failed, cancelled, timed_out, refused or interrupted");
    add_period_flags(command, question);
    command.text("--search", given["search"], "TEXT",
                 "Only jobs with this text in their id or reason");
    command.flag("--slow", slow, "Only proofs that were unusually slow");
    command.text("--longer-than", given["longer_than"], "DURATION",
                 "Only jobs that took at least this long");
    command.number("--limit", limit, "How many jobs to list [50]", 1, 1'000'000);
    command.uses({"--config", "--json"});
    command.examples({"jobs --since 24h --slow", "jobs --outcome failed --json",
                      "jobs --server a:9820 --server b:9820 --miner f01000 --sector 1234"});
    add_jobs_show(command);
    add_jobs_summary(command);
    add_jobs_export(command);
    add_jobs_compare(command);
  }

  // Takes the jobs out of the answers, and gives them in the order that one history would.
  [[nodiscard]] Json merged(Json& answers) const {
    std::vector<Json> jobs;
    for (Json& answer : answers) {
      if (answer.contains("error")) continue;
      if (answer.contains("host") && limit > kMaxJobsFromServer &&
          answer["jobs"].size() == kMaxJobsFromServer) {
        log_warn("a daemon gives only its latest 1,000 jobs; --until reaches earlier ones",
                 {{"host", cell(answer, "host")}});
      }
      for (Json& job : answer["jobs"]) {
        job["host"] = answer.value("host", cell(job, "host"));
        jobs.push_back(std::move(job));
      }
      answer = {{"host", answer["host"]}};
    }
    const std::string& search = question.parameters.at("search");
    std::ranges::stable_sort(jobs, std::greater(), [&](const Json& job) {
      return std::pair(!search.empty() && job.at("job") == search, cell(job, "started"));
    });
    jobs.resize(std::min<size_t>(jobs.size(), limit));
    return jobs;
  }

  [[nodiscard]] int run(const Options& options) const {
    telemetry::Question asked = question;
    asked.parameters["limit"] = std::to_string(limit);
    if (sector) asked.parameters["sector"] = std::to_string(*sector);
    if (slow) asked.parameters["slow"] = "1";
    Json answers = histories.ask(options, asked);
    const bool is_remote = !histories.hosts.servers.empty();
    Json result = {{"jobs", merged(answers)}};
    if (options.json) {
      if (is_remote) result["hosts"] = answers;
      print_json(result);
    } else {
      result["jobs"].empty() ? print_line("no job matches") : print_jobs(result["jobs"], is_remote);
      print_silent_hosts(answers);
    }
    return exit_status_of(answers);
  }

  Histories histories;
  telemetry::Question question{"/jobs"};
  std::optional<uint64_t> sector;
  bool slow = false;
  uint64_t limit = 50;
};

}  // namespace

void add_jobs(Command& parent) { parent.add<Jobs>("jobs", "List, show and compare finished jobs"); }

}  // namespace filprove::cli
