#include "telemetry/difference.h"

#include <absl/strings/str_join.h>

#include <algorithm>
#include <cmath>
#include <format>

#include "base/bytes.h"

namespace filprove::telemetry {
namespace {

std::string yes_or_no(double value) { return value >= 0.5 ? "yes" : "no"; }
std::string percent(double share) { return std::format("{:.0f}%", 100 * share); }
std::string whole(double value) { return std::format("{:.0f}", value); }

struct Condition {
  const char* name;
  const char* title;
  double tolerance;  // a smaller move is no change
  std::string (*words)(double);
};

constexpr auto kConditions = std::to_array<Condition>({
    {condition::kOtherPrograms, "other programs on the card", 0.75, whole},
    {condition::kOthersLoad, "card time taken by other programs", 0.1, percent},
    {condition::kDerivedKey, "derived key", 0.75, yes_or_no},
    {condition::kKeyOnDevice, "key on the GPU", 0.03, percent},
    {condition::kKeyInMemory, "key in host memory", 0.03, percent},
    {condition::kPowerThrottle, "throttled by power", 0.3, percent},
    {condition::kHeatThrottle, "throttled by heat", 0.3, percent},
    {condition::kClock, "GPU clock", 60, [](double mhz) { return whole(mhz) + " MHz"; }},
    {condition::kLinkWidth, "PCIe link width", 0.75,
     [](double lanes) { return "x" + whole(lanes); }},
    {condition::kLinkGeneration, "PCIe generation", 0.75, whole},
    {condition::kCardMemory, "GPU memory in use by all programs", 256 * kMiB,
     [](double bytes) { return format_size(static_cast<uint64_t>(std::max(0.0, bytes))); }},
    {condition::kOtherJobs, "other jobs at the same time", 0.75, yes_or_no},
});

const Setup& commonest_setup(std::span<const Entry> entries) {
  std::map<Setup, size_t> counts;
  const Entry* commonest = &entries.front();
  size_t most = 0;
  for (const Entry& entry : entries) {
    if (const size_t count = ++counts[entry.setup]; count >= most) {
      commonest = &entry;
      most = count;
    }
  }
  return commonest->setup;
}

Timings working_timings(std::span<const Entry> entries) {
  Timings timings;
  for (size_t i = 0; i < entries.size(); ++i) {
    timings.total.push_back(entries[i].working_seconds);
    for (const auto& [phase, time] : entries[i].phases) {
      if (phase == phase_name(Phase::kQueue) || phase == phase_name(Phase::kKeyLoad)) continue;
      timings.phases.try_emplace(phase, entries.size(), 0.0).first->second[i] = time;
    }
  }
  return timings;
}

std::string time_text(double seconds) {
  return format_duration(std::chrono::duration<double>(seconds));
}

}  // namespace

std::string Changed::text() const { return name + ": " + before + " -> " + after; }

std::string changes_text(std::span<const Changed> changes) {
  std::vector<std::string> texts;
  for (const Changed& change : changes) texts.push_back(change.text());
  return texts.empty() ? "nothing that is recorded" : absl::StrJoin(texts, "; ");
}

std::vector<Changed> changes_between(const Setup& before, const Setup& after) {
  std::vector<Changed> changes;
  Setup names = before;
  names.insert(after.begin(), after.end());
  for (const auto& [name, unused] : names) {
    const auto value_in = [&](const Setup& setup) {
      return setup.contains(name) ? setup.at(name) : "none";
    };
    Changed change{name, value_in(before), value_in(after)};
    // A setting that only one build has, and leaves to itself, says nothing.
    const auto is_unset = [](const std::string& value) {
      return value == "none" || value == "auto";
    };
    if (change.before == change.after || (is_unset(change.before) && is_unset(change.after)))
      continue;
    changes.push_back(std::move(change));
  }
  return changes;
}

std::vector<Changed> changes_between(std::span<const Entry> before, std::span<const Entry> after) {
  std::vector<Changed> changes = changes_between(commonest_setup(before), commonest_setup(after));
  const Numbers from = medians(before, &Entry::conditions);
  const Numbers to = medians(after, &Entry::conditions);
  for (const auto& [name, title, tolerance, words] : kConditions) {
    if (from.contains(name) && to.contains(name) &&
        std::abs(to.at(name) - from.at(name)) > tolerance) {
      changes.push_back({title, words(from.at(name)), words(to.at(name))});
    }
  }
  return changes;
}

std::vector<std::pair<std::string, std::string>> describe_conditions(const Numbers& conditions) {
  std::vector<std::pair<std::string, std::string>> described;
  for (const Condition& known : kConditions) {
    const auto found = conditions.find(known.name);
    if (found != conditions.end()) described.emplace_back(known.title, known.words(found->second));
  }
  return described;
}

Numbers medians(std::span<const Entry> entries, Numbers Entry::* numbers) {
  std::map<std::string, std::vector<double>> values;
  for (const Entry& entry : entries) {
    for (const auto& [name, value] : entry.*numbers) values[name].push_back(value);
  }
  Numbers result;
  for (const auto& [name, some] : values) result[name] = median(some);
  return result;
}

Difference difference_between(std::span<const Entry> before, std::span<const Entry> after,
                              double threshold) {
  return {compare(working_timings(before), working_timings(after), threshold),
          changes_between(before, after)};
}

std::string Regression::sentence() const {
  return std::format(
      "{} on {} went from {} to {} ({:+.1f}%), most of all in {} (+{}). What changed: {}", circuit,
      device, time_text(seconds.before), time_text(seconds.after),
      100 * seconds.difference() / seconds.before, phase, time_text(std::max(0.0, phase_seconds)),
      changes_text(changes));
}

}  // namespace filprove::telemetry
