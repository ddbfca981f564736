#include "engine/threads.h"

#include <tbb/parallel_for.h>
#include <tbb/task_arena.h>

#include <exception>
#include <thread>
#include <vector>

namespace filprove::engine {

void with_priority(Priority priority, const std::function<void()>& body) {
  using Level = tbb::task_arena::priority;
  // Threads without an arena of their own, such as those that feed a GPU, count as normal.
  Level level = Level::low;
  if (priority == Priority::kHigh) level = Level::normal;
  if (priority == Priority::kCritical) level = Level::high;
  tbb::task_arena(tbb::task_arena::automatic, 1, level).execute(body);
}

void for_each_index(size_t count, const std::function<void(size_t)>& body) {
  // An exception must not reach TBB, which would cancel the loops inside the other bodies.
  std::vector<std::exception_ptr> errors(count);
  const auto run = [&](size_t index) {
    try {
      body(index);
    } catch (...) {
      errors[index] = std::current_exception();
    }
  };
#ifdef __SANITIZE_THREAD__
  // ThreadSanitizer cannot see how the pool synchronizes, so tests under it turn the pool off.
  // Plain threads keep the bodies side by side, where it can check them.
  std::vector<std::jthread> threads;
  for (size_t index = 0; index < count; ++index) threads.emplace_back(run, index);
  threads.clear();
#else
  tbb::parallel_for(size_t{0}, count, run, tbb::simple_partitioner());
#endif
  for (const std::exception_ptr& error : errors) {
    if (error) std::rethrow_exception(error);
  }
}

}  // namespace filprove::engine
