// The `threads` setting.
#pragma once

#include <oneapi/tbb/task_arena.h>

#include "groth16/tuning.h"

namespace filprove::groth16 {

// Runs `body` so that its parallel loops use no more threads than the tuning allows. Without a
// limit it stays in the caller's arena, and so keeps the caller's priority.
template <class Body>
auto with_thread_limit(const Tuning& tuning, const Body& body) {
  if (tuning.threads == Tuning::kAuto) return body();
  return tbb::task_arena(static_cast<int>(tuning.threads)).execute(body);
}

}  // namespace filprove::groth16
