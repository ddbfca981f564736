#include "sectors/threads.h"

#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <exception>
#include <thread>
#include <vector>

namespace filprove::sectors {

void on_threads(size_t count, size_t threads, const std::function<void(size_t)>& body) {
  std::atomic<size_t> next = 0;
  std::atomic<bool> has_failed = false;
  std::exception_ptr error;
  const auto stop = [&] {
    next = count;
    if (!has_failed.exchange(true)) error = std::current_exception();
  };
  const auto loop = [&] {
    try {
      for (size_t i = next++; i < count; i = next++) body(i);
    } catch (...) {
      stop();
    }
  };
  std::vector<std::jthread> running;
  try {
    while (running.size() < std::min(count, threads)) running.emplace_back(loop);
  } catch (...) {
    stop();
  }
  running.clear();
  if (error) std::rethrow_exception(error);
}

void lower_priority() {
  constexpr int kNice = 10;
  setpriority(PRIO_PROCESS, static_cast<id_t>(syscall(SYS_gettid)), kNice);
}

}  // namespace filprove::sectors
