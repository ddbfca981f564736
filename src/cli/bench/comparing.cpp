// bench compare and bench ablate: what changed, by how much, and in which phase.
#include <algorithm>
#include <exception>
#include <format>
#include <nlohmann/json.hpp>
#include <set>

#include "base/bytes.h"
#include "base/file.h"
#include "base/log.h"
#include "cli/bench/laboratory.h"
#include "cli/comparison.h"

namespace filprove::cli {
namespace {

using telemetry::by_cost;
using telemetry::Comparison;
using telemetry::PhaseChange;
using telemetry::Verdict;

struct Report {
  std::string circuit;
  Json conditions;
  Timings timings;
};

Report read_report(const std::string& path) {
  const std::string text = read_file(path);
  const auto refuse = [&](std::string_view cause) {
    fail(Fault::kInput, path, " is not a report of bench --json: ", cause);
  };
  const auto seconds_in = [&](const Json& value) {
    const auto seconds = value.get<double>();
    if (seconds < 0 || seconds > 1e9) refuse("a time is out of range");
    return seconds;
  };
  const auto limit_depth = [&](int depth, Json::parse_event_t /*event*/, const Json& /*value*/) {
    if (depth > 16) refuse("it is nested too deeply");
    return true;
  };
  Report report;
  try {
    const Json json = Json::parse(text, limit_depth);
    if (json.at("format") != kReportFormat) refuse("its format is unknown to this version");
    report.circuit = json.at("circuit");
    report.conditions = {json.value("devices", Json()), json.value("concurrency", Json())};
    const Json& runs = json.at("runs");
    if (!runs.is_array() || runs.empty()) refuse("it has no runs");
    for (size_t i = 0; i < runs.size(); ++i) {
      report.timings.total.push_back(seconds_in(runs[i].at("seconds")));
      for (const auto& [phase, seconds] : runs[i].at("phases").items()) {
        if (std::ranges::find(kPhaseNames, phase) == kPhaseNames.end()) continue;
        report.timings.phases.try_emplace(phase, runs.size(), 0.0).first->second[i] =
            seconds_in(seconds);
      }
    }
  } catch (const Json::exception& error) {
    refuse(error.what());
  }
  return report;
}

struct Variant {
  std::string name;
  engine::Settings settings;
  std::vector<Run> runs;
  std::string error;  // why it cannot run
  Comparison comparison;
  std::optional<size_t> rounds_to_tell;  // set if the noise leaves it inconclusive
};

// The baseline, each setting alone, and all together unless two of them have the same name.
std::vector<Variant> variants_of(const std::vector<std::string>& assignments,
                                 const engine::Settings& baseline) {
  std::vector<Variant> variants = {{"baseline", baseline}};
  std::set<std::string> names;
  for (const std::string& assignment : assignments) {
    apply_settings({&assignment, 1}, variants.emplace_back(assignment, baseline).settings);
    names.insert(assignment.substr(0, assignment.find('=')));
  }
  if (assignments.size() > 1 && names.size() == assignments.size()) {
    apply_settings(assignments, variants.emplace_back("all together", baseline).settings);
  }
  return variants;
}

// Each round starts one variant further on, so that drift favours none.
void run_rounds(Laboratory& laboratory, std::vector<Variant>& variants, size_t first_run,
                size_t rounds) {
  size_t number = first_run;
  for (size_t round = 0; round < rounds; ++round) {
    for (size_t i = 0; i < variants.size(); ++i) {
      Variant& variant = variants[(round + i) % variants.size()];
      if (!variant.error.empty()) continue;
      try {
        laboratory.tune(variant.settings);
        laboratory.load_key();
        variant.runs.push_back(laboratory.prove(number++));
        laboratory.announce(variant.runs.back(), variant.name);
      } catch (const Error& error) {
        if (error.fault() != Fault::kResource || &variant == &variants.front()) throw;
        variant.error = error.what();
        log_warn("a variant cannot run", {{"variant", variant.name}, {"reason", variant.error}});
      }
    }
  }
}

std::string where(const Comparison& comparison) {
  const PhaseChange* const phase = comparison.largest();
  if (phase == nullptr) return {};
  std::string text = phase->phase + " " + signed_time(phase->change.difference());
  if (comparison.verdict != Verdict::kSame) return text;
  return phase->verdict == Verdict::kSame ? "no clear change" : text + ", no clear change in all";
}

// Puts the settings that were tried alone in the order of their cost.
void rank(std::span<Variant> alone) {
  std::vector<Timings> timings;
  for (const Variant& variant : alone) {
    timings.push_back(variant.error.empty() ? timings_of(variant.runs) : Timings());
  }
  std::vector<Variant> ranked;
  for (const size_t i : by_cost(timings)) ranked.push_back(std::move(alone[i]));
  std::ranges::move(ranked, alone.begin());
}

void print_ranking(double baseline_seconds, std::span<const Variant> variants) {
  Table table("lrrrrl");
  table.add({"SETTING", "PER PROOF", "COST", "", "NOISE", "WHERE"});
  for (const auto& [name, settings, runs, error, comparison, rounds] : variants) {
    if (!error.empty()) {
      table.add({name, "-", "-", "", "-", error});
      continue;
    }
    table.add({name, format_duration(Seconds(comparison.total.after)),
               signed_time(comparison.total.difference()), signed_share(comparison.total),
               noise_text(comparison.total),
               rounds ? concat("inconclusive: about ", *rounds, " rounds would tell")
                      : where(comparison)});
  }
  table.add({"baseline", format_duration(Seconds(baseline_seconds))});
  print_line("");
  table.print();
}

Json variant_json(const Variant& variant) {
  Json json = {{"setting", variant.name}};
  json.update(variant.error.empty() ? comparison_json(variant.comparison)
                                    : Json{{"error", variant.error}});
  if (variant.rounds_to_tell) json["rounds_to_tell"] = *variant.rounds_to_tell;
  return json;
}

struct Compare {
  void declare(Command& command) {
    command.uses({"--json"});
    command.examples({"bench compare before.json after.json"});
    command.text("BEFORE", before_file, "FILE", "The earlier report").required();
    command.text("AFTER", after_file, "FILE", "The later report").required();
    add_threshold_flag(command, threshold_percent);
  }
  [[nodiscard]] int run(const Options& options) const;

  std::string before_file;
  std::string after_file;
  double threshold_percent = 5;
};

int Compare::run(const Options& options) const {
  const Report before = read_report(before_file);
  const Report after = read_report(after_file);
  if (before.circuit != after.circuit) {
    fail(Fault::kUsage, "one report is of ", before.circuit, " and the other of ", after.circuit);
  }
  if (before.conditions != after.conditions) {
    log_warn("the reports differ in devices or concurrency");
  }
  const Comparison comparison = compare(before.timings, after.timings, threshold_percent / 100);
  const bool regression = comparison.verdict == Verdict::kSlower;
  if (options.json) {
    Json result = {{"circuit", before.circuit}, {"regression", regression}};
    result.update(comparison_json(comparison));
    print_json(result);
  } else {
    print_comparison(comparison);
  }
  return regression ? kBadInput : kDone;
}

struct Ablate {
  void declare(Command& command) {
    add_circuit_argument(command, bench.circuit);
    command.examples({"bench ablate wpost-2k --set window_h=6 --set threads=1"});
    add_tuning_flags(command, to_try, "A setting to try alone, and with all the others");
    command
        .list("--base", command.options().settings, "NAME=VALUE",
              "A setting for every run, the baseline's too")
        .one_at_a_time();
    command.number("--rounds", rounds, "Proofs with each variant [3]", 1, 10'000);
    add_threshold_flag(command, threshold_percent);
    bench.declare(command);
  }
  [[nodiscard]] int run(const Options& options) const;

  BenchOptions bench;
  std::vector<std::string> to_try;
  uint64_t rounds = 3;
  double threshold_percent = 5;
};

int Ablate::run(const Options& options) const {
  if (to_try.empty()) fail(Fault::kUsage, "bench ablate needs --set NAME=VALUE to try");
  const size_t count = variants_of(to_try, {}).size();
  Laboratory laboratory(options, bench, bench.warmup + (rounds * count));
  std::vector<Variant> variants = variants_of(to_try, laboratory.settings());
  const Seconds key_load = laboratory.load_key();
  for (size_t number = 0; number < bench.warmup; ++number) {
    laboratory.announce(laboratory.prove(number), "warm-up");
  }
  std::exception_ptr stop;
  try {
    run_rounds(laboratory, variants, bench.warmup, rounds);
  } catch (const Error&) {
    // What has been measured is still worth a report.
    if (variants.front().runs.empty()) throw;
    stop = std::current_exception();
  }

  const Timings baseline = timings_of(variants.front().runs);
  std::vector<Run> runs;
  for (Variant& variant : variants) {
    if (variant.runs.empty() && variant.error.empty()) variant.error = "stopped before its turn";
    variant.comparison = compare(baseline, timings_of(variant.runs), threshold_percent / 100);
    const telemetry::Change& total = variant.comparison.total;
    variant.rounds_to_tell =
        runs_to_tell(total, total.before * threshold_percent / 100, variant.runs.size());
    runs.insert(runs.end(), variant.runs.begin(), variant.runs.end());
  }
  const std::span<Variant> tried = std::span(variants).subspan(1);
  const std::span<Variant> alone = tried.first(to_try.size());
  rank(alone);

  Json report = laboratory.describe();
  report["complete"] = !stop;
  report["base"] = options.settings;
  report["rounds"] = rounds;
  report["key_load_seconds"] = key_load.count();
  report["baseline"] = {{"seconds_per_proof", median(baseline.total)},
                        {"phases", phases_json(median_phases(baseline))}};
  for (const Variant& variant : alone) report["ranking"].push_back(variant_json(variant));
  report["together"] = tried.size() > alone.size() ? variant_json(tried.back()) : Json();
  laboratory.save(report, runs);
  if (options.json) {
    print_json(report);
  } else {
    print_ranking(median(baseline.total), tried);
  }
  if (stop) std::rethrow_exception(stop);
  return kDone;
}

}  // namespace

void add_bench_compare(Command& parent) {
  parent.add<Compare>("compare", "Compare two reports of bench --json");
}

void add_bench_ablate(Command& parent) {
  parent.add<Ablate>("ablate", "Rank settings by what each one costs");
}

}  // namespace filprove::cli
