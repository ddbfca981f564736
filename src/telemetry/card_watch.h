// Reads the cards' condition while there is work, so that no job waits for NVML.
#pragma once

#include <condition_variable>
#include <deque>
#include <map>
#include <mutex>
#include <stop_token>
#include <string>

#include "telemetry/cpu_timer.h"
#include "telemetry/nvml.h"

namespace filprove::telemetry {

// The latest readings of the cards, and what they say about the time of one job.
class CardLog {
 public:
  // Cards are read this often, and only while a job is unfinished.
  static constexpr std::chrono::milliseconds kInterval{250};

  // `device` is as in "gpu0". Readings come in order of time.
  void add(const std::string& device, Clock::time_point time, Numbers reading);

  // Over a stretch of time, on "gpu0" or "gpu0+gpu1". Of several cards, the worst counts. A job
  // shorter than the interval gets the readings next to it.
  [[nodiscard]] Numbers during(const std::string& devices, Clock::time_point from,
                               Clock::time_point to) const;

 private:
  std::map<std::string, std::deque<std::pair<Clock::time_point, Numbers>>> readings_;
};

// Safe from any thread.
class CardWatch {
 public:
  // `cards` has each card's PCI address, by device name. Throws as Nvml does.
  CardWatch(const std::string& library, std::map<std::string, std::string> cards)
      : nvml_(library), driver_version_(nvml_.driver_version()), cards_(std::move(cards)) {}

  // The body of its thread.
  void run(const std::stop_token& stop, CpuNanoseconds& cpu);
  // Whether a job is unfinished.
  void set_busy(bool busy);

  // As CardLog::during.
  [[nodiscard]] Numbers during(const std::string& devices, Clock::time_point from,
                               Clock::time_point to) const;
  [[nodiscard]] const std::string& driver_version() const { return driver_version_; }

 private:
  const Nvml nvml_;
  const std::string driver_version_;
  const std::map<std::string, std::string> cards_;

  std::mutex busy_mutex_;
  std::condition_variable_any became_busy_;
  bool busy_ = false;

  mutable std::mutex log_mutex_;
  CardLog log_;
};

}  // namespace filprove::telemetry
