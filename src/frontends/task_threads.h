// A thread for each task that is open.
#pragma once

#include <chrono>
#include <functional>
#include <future>
#include <list>
#include <mutex>
#include <stop_token>
#include <utility>

namespace filprove::frontends {

// Safe from any thread.
class TaskThreads {
 public:
  TaskThreads() = default;
  TaskThreads(const TaskThreads&) = delete;
  TaskThreads& operator=(const TaskThreads&) = delete;
  // Asks all tasks to stop, and waits for them.
  ~TaskThreads() { stop_.request_stop(); }

  // The task must not throw. It is destroyed as soon as it returns.
  void start(std::function<void(const std::stop_token&)> task) {
    const std::scoped_lock lock(mutex_);
    forget_ended();
    tasks_.push_back(std::async(std::launch::async,
                                [task = std::move(task), stop = stop_.get_token()]() mutable {
                                  std::exchange(task, nullptr)(stop);
                                }));
  }

  [[nodiscard]] size_t running() const {
    const std::scoped_lock lock(mutex_);
    forget_ended();
    return tasks_.size();
  }

 private:
  void forget_ended() const {
    tasks_.remove_if([](const std::future<void>& task) {
      return task.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
    });
  }

  std::stop_source stop_;
  mutable std::mutex mutex_;
  mutable std::list<std::future<void>> tasks_;
};

}  // namespace filprove::frontends
