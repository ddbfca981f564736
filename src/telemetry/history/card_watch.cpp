#include "telemetry/history/card_watch.h"

namespace filprove::telemetry {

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
