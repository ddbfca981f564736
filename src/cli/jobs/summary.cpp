// jobs summary: what each host did, how close its PoSts came, and how much more it could take.
#include <format>
#include <nlohmann/json.hpp>

#include "cli/jobs/jobs.h"
#include "telemetry/reports/twins.h"

namespace filprove::cli {
namespace {

std::string whole_cell(const Json& value) { return std::format("{:.0f}", value.get<double>()); }

std::string least_margin_cell(const Json& post) {
  return post.is_null() ? "-" : concat(margin_cell(post), " (number ", cell(post, "number"), ')');
}

void print_summaries(const Json& hosts) {
  Table jobs("llrrrrrrrrl");
  jobs.add({"HOST", "CIRCUIT", "DONE", "FAILED", "CANCELLED", "TIMED OUT", "REFUSED", "INTERRUPTED",
            "MEDIAN", "SLOWEST", "LEAST MARGIN"});
  Table cards("lllrr");
  cards.add({"HOST", "DEVICE", "MODEL", "BUSY", "OVER"});
  Table sealing("llrr");
  sealing.add({"HOST", "CIRCUIT", "SECTORS A DAY", "ROOM FOR MORE"});
  bool seals = false;
  for (const Json& host : hosts) {
    if (host.contains("error")) continue;
    const std::string name = cell(host, "host");
    if (host.at("circuits").empty()) jobs.add({name, "no job"});
    for (const Json& work : host.at("circuits")) {
      std::vector<std::string> row = {name, cell(work, "circuit")};
      for (const Json& count : work.at("outcomes")) row.push_back(count.dump());
      row.insert(row.end(), {time_cell(work, "median_seconds"), time_cell(work, "slowest_seconds"),
                             least_margin_cell(work.at("least_margin"))});
      jobs.add(std::move(row));
      if (work.at("sectors_per_day").is_null()) continue;
      seals = true;
      sealing.add({name, cell(work, "circuit"), whole_cell(work.at("sectors_per_day")),
                   whole_cell(work.at("spare_sectors_per_day"))});
    }
    for (const Json& card : host.at("cards")) {
      cards.add({name, cell(card, "device"), cell(card, "model"),
                 std::format("{:.0f}%", 100 * card.at("busy").get<double>()),
                 time_cell(host, "measured_seconds")});
    }
  }
  jobs.print();
  print_line("");
  cards.print();
  if (!seals) return;
  print_line("");
  sealing.print();
}

void print_slower(const Json& slower) {
  if (!slower.empty()) print_line("");
  for (const Json& card : slower) {
    print_text(cell(card, "device"), " of ", cell(card, "host"), " is slower than its twins at ",
               cell(card, "circuit"), ": ", time_cell(card, "working_seconds"), " against ",
               time_cell(card, "twins_working_seconds"), ", most of all in ", cell(card, "cause"));
  }
}

struct Summary {
  void declare(Command& command) {
    histories.declare(command);
    add_period_flags(command, question);
    command.footer("A margin with a ~ is an estimate, because the caller gave no deadline.");
    command.uses({"--config", "--json"});
    command.examples({"jobs summary --since 24h", "jobs summary --server a:9820 --server b:9820"});
  }

  [[nodiscard]] int run(const Options& options) const {
    Json hosts = histories.ask(options, question);
    for (Json& host : hosts) {
      if (host.contains("error")) continue;
      const std::string name = cell(host, "host");
      for (Json& work : host["circuits"]) {
        if (!work["least_margin"].is_null()) work["least_margin"]["host"] = name;
      }
    }
    const Json slower = telemetry::slower_than_twins(hosts);
    if (options.json) {
      print_json({{"hosts", hosts}, {"slower", slower}});
    } else {
      print_summaries(hosts);
      print_slower(slower);
      print_silent_hosts(hosts);
    }
    return exit_status_of(hosts);
  }

  Histories histories;
  telemetry::Question question{"/summary"};
};

}  // namespace

void add_jobs_summary(Command& parent) {
  parent.add<Summary>("summary", "Sum up each host's jobs, PoSt margins and spare capacity");
}

}  // namespace filprove::cli
