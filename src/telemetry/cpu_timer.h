// Counting the processor time that recording takes, on whichever threads it runs.
#pragma once

#include <atomic>
#include <cstdint>
#include <ctime>

namespace filprove::telemetry {

using CpuNanoseconds = std::atomic<int64_t>;

// Adds this thread's processor time during its life to a total.
class CpuTimer {
 public:
  explicit CpuTimer(CpuNanoseconds& total) : total_(total) {}
  CpuTimer(const CpuTimer&) = delete;
  CpuTimer& operator=(const CpuTimer&) = delete;
  ~CpuTimer() { total_ += now() - start_; }

 private:
  static int64_t now() {
    timespec time{};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return (time.tv_sec * 1'000'000'000) + time.tv_nsec;
  }

  CpuNanoseconds& total_;
  int64_t start_ = now();
};

}  // namespace filprove::telemetry
