// jobs compare: what got slower, in which phase, and what changed.
#include <nlohmann/json.hpp>

#include "cli/comparison.h"
#include "cli/jobs/jobs.h"
#include "cli/setup.h"
#include "telemetry/reports/comparing.h"
#include "telemetry/reports/json.h"

namespace filprove::cli {
namespace {

using telemetry::Entry;
using telemetry::SeriesComparison;

bool is_regression(const SeriesComparison& comparison) {
  return comparison.difference.times.verdict == telemetry::Verdict::kSlower;
}

Json side_json(std::span<const Entry> jobs) {
  return {{"jobs", jobs.size()},
          {"first", telemetry::rfc3339(jobs.front().started)},
          {"last", telemetry::rfc3339(jobs.back().started)},
          {"build", jobs.back().build()}};
}

Json series_json(const SeriesComparison& comparison) {
  Json json = {{"circuit", comparison.series.circuit},
               {"device", comparison.series.device},
               {"regression", is_regression(comparison)},
               {"before", side_json(comparison.before)},
               {"after", side_json(comparison.after)},
               {"changes", as_json(comparison.difference.changes)}};
  json.update(comparison_json(comparison.difference.times));
  return json;
}

void print_series(const SeriesComparison& comparison) {
  print_text(comparison.series.circuit, " on ", comparison.series.device);
  for (const auto& [name, jobs] :
       {std::pair("before: ", &comparison.before), {"after:  ", &comparison.after}}) {
    print_text(name, jobs->size(), jobs->size() == 1 ? " proof, " : " proofs, ",
               telemetry::local_time(jobs->front().started), " to ",
               telemetry::local_time(jobs->back().started));
  }
  print_comparison(comparison.difference.times);
  if (!comparison.difference.times.total.noise)
    print_line("each side needs two proofs for a verdict");
  print_text("what changed: ", changes_text(comparison.difference.changes));
}

void print_all(std::span<const SeriesComparison> comparisons,
               std::span<const telemetry::Regression> regressions) {
  if (comparisons.empty()) {
    print_line("nothing to compare: no circuit has proofs on both sides, other than cold starts");
  }
  for (const SeriesComparison& comparison : comparisons) {
    if (&comparison != comparisons.data()) print_line("");
    print_series(comparison);
  }
  if (!regressions.empty()) print_line("\nRegressions that the daemon found:");
  for (const telemetry::Regression& regression : regressions) {
    print_text(telemetry::local_time(regression.since), "  ", regression.sentence(),
               regression.ended ? ". Over since " + telemetry::local_time(*regression.ended) : "");
  }
}

std::optional<telemetry::Side> side_of(const std::string& text) {
  if (text.empty()) return std::nullopt;
  return telemetry::Side::parse(text, telemetry::wall_now());
}

struct Compare {
  void declare(Command& command) {
    add_state_flag(command);
    command.text("--circuit", circuit, "ID", "Only this circuit").circuit_name();
    command.text("--before", before, "JOBS", "The earlier jobs");
    command.text("--after", after, "JOBS", "The later jobs");
    add_threshold_flag(command, threshold_percent);
    command.uses({"--config", "--json"});
    command.examples({"jobs compare", "jobs compare --before 14d..7d --after 7d.."});
    command.footer(
        "JOBS is a part of a build's name, or a period such as 2026-03-01..2026-03-08 or 24h..\n"
        "By default, each circuit is compared across its last change.");
  }

  [[nodiscard]] int run(const Options& options) const {
    const std::string only = circuit.empty() ? "" : filecoin::CircuitId::parse(circuit).name();
    const auto is_wanted = [&](const std::string& name) { return only.empty() || name == only; };
    const auto earlier = side_of(before);
    const auto later = side_of(after);
    telemetry::HistoryReader history(state_folder(options));
    std::vector<SeriesComparison> comparisons;
    for (const telemetry::Series& series : history.all_series()) {
      if (!is_wanted(series.circuit)) continue;
      auto found = compare_series(history, series, earlier, later, threshold_percent / 100);
      if (found) comparisons.push_back(std::move(*found));
    }
    std::vector<telemetry::Regression> regressions = history.regressions({});
    std::erase_if(regressions, [&](const auto& found) { return !is_wanted(found.circuit); });

    if (options.json) {
      Json each = Json::array();
      for (const SeriesComparison& found : comparisons) each.push_back(series_json(found));
      print_json({{"regression", std::ranges::any_of(comparisons, is_regression)},
                  {"comparisons", each},
                  {"regressions", as_json(regressions)}});
    } else {
      print_all(comparisons, regressions);
    }
    return kDone;
  }

  std::string circuit;
  std::string before;
  std::string after;
  double threshold_percent = 5;
};

}  // namespace

void add_jobs_compare(Command& parent) {
  parent.add<Compare>("compare", "Say what got slower, in which phase, and what changed");
}

}  // namespace filprove::cli
