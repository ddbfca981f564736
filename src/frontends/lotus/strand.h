// One thread that runs tasks in turn, so that what only its tasks touch needs no lock.
#pragma once

#include <functional>
#include <memory>
#include <stop_token>
#include <thread>

#include "base/work.h"

namespace filprove::frontends::lotus {

// Safe from any thread. An exception that leaves a task is logged.
class Strand {
 public:
  using Task = std::function<void()>;

  Strand();
  Strand(const Strand&) = delete;
  Strand& operator=(const Strand&) = delete;
  ~Strand() { stop(); }

  void post(Task task) const { poster()(std::move(task)); }
  void after(Clock::duration delay, Task task) const;
  // Runs `task` now, and again after each pause that it returns.
  void repeat(std::function<Clock::duration()> task) const;
  // As post(), for callbacks that may come when the strand has gone.
  [[nodiscard]] std::function<void(Task)> poster() const;

  // Waits for the task that runs, which sees the token stopped. No other runs afterwards.
  void stop();
  [[nodiscard]] std::stop_token stop_token() const { return stop_.get_token(); }

 private:
  struct Loop;
  const std::shared_ptr<Loop> loop_;
  std::stop_source stop_;
  std::thread thread_;
};

}  // namespace filprove::frontends::lotus
