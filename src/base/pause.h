// Sleeping that can be cut short.
#pragma once

#include <condition_variable>
#include <mutex>
#include <stop_token>
#include <thread>

#include "base/work.h"

namespace filprove {

// Returns false if the stop was requested first.
inline bool pause_for(Clock::duration time, const std::stop_token& stop) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait_for(lock, stop, time, [] { return false; });
  return !stop.stop_requested();
}

// Throws if the work is cancelled meanwhile.
inline void pause_for(Clock::duration time, Work& work) {
  const Clock::time_point end = Clock::now() + time;
  while (Clock::now() < end) {
    work.checkpoint();
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
  }
}

}  // namespace filprove
