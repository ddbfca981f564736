#include "telemetry/card_watch.h"

#include <algorithm>
#include <numeric>
#include <ranges>

namespace filprove::telemetry {
namespace {

constexpr size_t kMaxReadings = 2400;  // ten minutes of work

// An idle card slows its link down, so the best reading is the true one. A program that came and
// went was there. For the rest, the mean counts.
double summary(const std::string& name, const std::vector<double>& values) {
  if (name == condition::kLinkWidth || name == condition::kLinkGeneration ||
      name == condition::kOtherPrograms || name == condition::kCardMemory) {
    return std::ranges::max(values);
  }
  return std::reduce(values.begin(), values.end()) / static_cast<double>(values.size());
}

bool more_is_better(const std::string& name) {
  return name == condition::kClock || name == condition::kLinkWidth ||
         name == condition::kLinkGeneration;
}

}  // namespace

void CardLog::add(const std::string& device, Clock::time_point time, Numbers reading) {
  auto& readings = readings_[device];
  if (readings.size() == kMaxReadings) readings.pop_front();
  readings.emplace_back(time, std::move(reading));
}

Numbers CardLog::during(const std::string& devices, Clock::time_point from,
                        Clock::time_point to) const {
  Numbers worst;
  for (const auto& [device, readings] : readings_) {
    if (('+' + devices + '+').find('+' + device + '+') == std::string::npos) continue;
    std::map<std::string, std::vector<double>> values;
    for (const auto& [time, reading] : readings | std::views::reverse) {
      if (time > to + kInterval) continue;
      if (time < from - (values.empty() ? 2 * kInterval : std::chrono::milliseconds(0))) break;
      for (const auto& [name, value] : reading) values[name].push_back(value);
    }
    for (const auto& [name, some] : values) {
      const double value = summary(name, some);
      double& kept = worst.try_emplace(name, value).first->second;
      kept = more_is_better(name) ? std::min(kept, value) : std::max(kept, value);
    }
  }
  return worst;
}

void CardWatch::run(const std::stop_token& stop, CpuNanoseconds& cpu) {
  std::unique_lock lock(busy_mutex_);
  while (became_busy_.wait(lock, stop, [&] { return busy_; }) && !stop.stop_requested()) {
    lock.unlock();
    for (const auto& [device, address] : cards_) {
      const CpuTimer timer(cpu);
      Numbers reading = nvml_.read(address);
      const std::scoped_lock log_lock(log_mutex_);
      log_.add(device, Clock::now(), std::move(reading));
    }
    lock.lock();
    became_busy_.wait_for(lock, stop, CardLog::kInterval, [] { return false; });
  }
}

void CardWatch::set_busy(bool busy) {
  const std::scoped_lock lock(busy_mutex_);
  if (busy && !busy_) became_busy_.notify_one();
  busy_ = busy;
}

Numbers CardWatch::during(const std::string& devices, Clock::time_point from,
                          Clock::time_point to) const {
  const std::scoped_lock lock(log_mutex_);
  return log_.during(devices, from, to);
}

}  // namespace filprove::telemetry
