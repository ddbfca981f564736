// The engine's use of the shared thread pool.
#pragma once

#include <functional>

#include "engine/outcome.h"

namespace filprove::engine {

// Runs `body` on this thread. The pool serves its parallel loops before those of lower priority.
void with_priority(Priority priority, const std::function<void()>& body);

// Runs body(0) to body(count - 1) in parallel, and rethrows the error of the lowest index.
void for_each_index(size_t count, const std::function<void(size_t)>& body);

}  // namespace filprove::engine
