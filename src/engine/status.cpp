#include "engine/status.h"

#include <absl/strings/str_join.h>

#include <algorithm>
#include <array>

namespace filprove::engine {

Counts& Counts::operator+=(const Counts& other) {
  for (const auto member : {&Counts::pending, &Counts::in_progress, &Counts::completed,
                            &Counts::failed, &Counts::cancelled, &Counts::refused,
                            &Counts::timed_out, &Counts::waiting, &Counts::blocked}) {
    this->*member += other.*member;
  }
  return *this;
}

void Status::add(const Status& other) {
  sealing_left += std::ranges::count_if(
      other.jobs, [](const JobStatus& job) { return !filecoin::names_of(job.kind).is_post; });
  jobs.insert(jobs.begin(), other.jobs.begin(), other.jobs.end());
  for (const auto& [kind, some] : other.counts) counts[kind] += some;
  failures.insert(failures.end(), other.failures.begin(), other.failures.end());
  std::ranges::stable_sort(failures, std::greater(), &Failure::when);
}

Counts Status::total() const {
  Counts sum;
  for (const auto& [kind, some] : counts) sum += some;
  return sum;
}

std::string_view Status::state() const {
  const auto works = [](const DeviceStatus& device) { return device.problem.empty(); };
  if (std::ranges::none_of(devices, works)) return "failed";
  return draining ? "draining" : "serving";
}

std::string Status::unready() const {
  if (state() == "failed") return "no device is left: " + devices.front().problem;
  if (draining) return "the daemon is draining";
  if (!obstacle.empty()) return obstacle;
  for (const LinkStatus& link : links) {
    if (!link.problem.empty()) return concat(link.name, ": ", link.problem);
  }
  if (std::ranges::any_of(keys, &KeyStatus::can_prove)) return unable();
  std::vector<std::string> states;
  for (const KeyStatus& key : keys) {
    states.push_back(concat(key.circuit.name(), " is ", state_name(key.state)));
  }
  return "no key can be used: " +
         (states.empty() ? "the key folder has none" : absl::StrJoin(states, ", "));
}

std::string Status::unable() const {
  for (const auto& [circuit, problem] : required) {
    if (problem.empty()) continue;
    return concat("it cannot prove ", circuit.name(), ", which it must (srs.require): ", problem);
  }
  return "";
}

std::string_view stage_name(Stage stage) {
  static constexpr auto kNames = std::to_array<std::string_view>(
      {"queued", "parsing", "key_load", "witness", "proving", "verifying"});
  return kNames.at(static_cast<size_t>(stage));
}

std::string_view tier_name(Tier tier) {
  static constexpr auto kNames = std::to_array<std::string_view>({"hot", "warm", "cold"});
  return kNames.at(static_cast<size_t>(tier));
}

}  // namespace filprove::engine
