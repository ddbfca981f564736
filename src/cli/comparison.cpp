#include "cli/comparison.h"

#include <cmath>
#include <format>
#include <nlohmann/json.hpp>

#include "base/bytes.h"
#include "cli/phases.h"

namespace filprove::cli {
namespace {

using telemetry::Change;
using telemetry::Comparison;
using telemetry::PhaseChange;
using telemetry::Verdict;

std::string verdict_name(Verdict verdict) {
  if (verdict == Verdict::kSame) return "same";
  return verdict == Verdict::kSlower ? "slower" : "faster";
}

Json change_json(const Change& change, Verdict verdict) {
  return {{"before_seconds", change.before},
          {"after_seconds", change.after},
          {"change_seconds", change.difference()},
          {"noise_seconds", change.noise ? Json(*change.noise) : Json()},
          {"verdict", verdict_name(verdict)}};
}

}  // namespace

std::string signed_time(double seconds) {
  return (seconds < 0 ? "-" : "+") + format_duration(Seconds(std::abs(seconds)));
}

std::string signed_share(const Change& change) {
  return change.before > 0 ? std::format("{:+.1f}%", 100 * change.difference() / change.before)
                           : "";
}

std::string noise_text(const Change& change) {
  return change.noise ? "±" + format_duration(Seconds(*change.noise)) : "unknown";
}

Json comparison_json(const Comparison& comparison) {
  Json json = change_json(comparison.total, comparison.verdict);
  json["cause"] = comparison.cause().empty() ? Json() : Json(comparison.cause());
  json["phases"] = Json::object();
  for (const PhaseChange& phase : comparison.phases) {
    json["phases"][phase.phase] = change_json(phase.change, phase.verdict);
  }
  return json;
}

void print_comparison(const Comparison& comparison) {
  Table table("lrrrrrl");
  table.add({"PHASE", "BEFORE", "AFTER", "CHANGE", "", "NOISE"});
  const auto add = [&](const std::string& name, const Change& change, Verdict verdict) {
    table.add({name, format_duration(Seconds(change.before)),
               format_duration(Seconds(change.after)), signed_time(change.difference()),
               signed_share(change), noise_text(change),
               verdict == Verdict::kSame ? "" : verdict_name(verdict)});
  };
  for (const PhaseChange& phase : comparison.phases) add(phase.phase, phase.change, phase.verdict);
  add("total", comparison.total, comparison.verdict);
  table.print();
  if (comparison.verdict != Verdict::kSlower) {
    print_line("no regression");
  } else {
    print_text("regression of ", signed_time(comparison.total.difference()),
               comparison.cause().empty() ? "" : ", most of all in " + comparison.cause());
  }
}

void add_threshold_flag(Command& command, double& percent) {
  command.percent("--threshold", percent, "Least change that counts [5]");
}

}  // namespace filprove::cli
