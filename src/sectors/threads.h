// Loops on threads of their own. Work on a sector's files blocks, so it must stay off the pool that
// fills witnesses.
#pragma once

#include <cstddef>
#include <functional>

namespace filprove::sectors {

// Calls body(i) for each i below `count`, in rising order, on up to `threads` threads.
// After an exception no more calls start, and the first is thrown once all threads have ended.
void on_threads(size_t count, size_t threads, const std::function<void(size_t)>& body);

// Lets all other threads of the process go before the calling one, for the rest of its life.
void lower_priority();

}  // namespace filprove::sectors
