#pragma once

#include <chrono>
#include <thread>

namespace filprove::toy {

// Whether the condition comes true. The limit only keeps a failing test from hanging.
template <class Condition>
bool eventually(const Condition& condition) {
  using Clock = std::chrono::steady_clock;
  const Clock::time_point deadline = Clock::now() + std::chrono::seconds(60);
  while (!condition()) {
    if (Clock::now() > deadline) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  return true;
}

}  // namespace filprove::toy
