#include "engine/status.h"

#include <algorithm>
#include <array>

namespace filprove::engine {

Counts Status::total() const {
  Counts sum;
  for (const auto& [kind, some] : counts) {
    for (const auto member : {&Counts::pending, &Counts::in_progress, &Counts::completed,
                              &Counts::failed, &Counts::cancelled, &Counts::refused}) {
      sum.*member += some.*member;
    }
  }
  return sum;
}

std::string_view Status::state() const {
  const auto works = [](const DeviceStatus& device) { return device.problem.empty(); };
  if (std::ranges::none_of(devices, works)) return "failed";
  return draining ? "draining" : "serving";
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

std::string_view fault_name(Fault fault) {
  static constexpr auto kNames = std::to_array<std::string_view>(
      {"input", "usage", "key", "resource", "device", "machine", "cancelled"});
  return kNames.at(static_cast<size_t>(fault));
}

}  // namespace filprove::engine
