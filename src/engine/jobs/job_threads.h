// A thread for each job, joined soon after it ends.
#pragma once

#include <condition_variable>
#include <list>
#include <mutex>
#include <thread>
#include <utility>

namespace filprove::engine {

class JobThreads {
 public:
  // `body` is destroyed on the new thread. Throws std::system_error if no thread can be had.
  template <class Body>
  void start(Body body) {
    const std::scoped_lock lock(mutex_);
    std::list<std::thread> fresh(1);
    fresh.front() = std::thread([this, self = fresh.begin(), body = std::move(body)]() mutable {
      Body(std::move(body))();
      leave(self);
    });
    running_.splice(running_.end(), fresh);
  }

  void join_all() {
    std::unique_lock lock(mutex_);
    left_.wait(lock, [&] { return running_.empty(); });
    if (last_.joinable()) last_.join();
  }

 private:
  // Each finishing thread joins the one that finished before it.
  void leave(std::list<std::thread>::iterator self) {
    std::unique_lock lock(mutex_);
    std::thread before = std::exchange(last_, std::move(*self));
    running_.erase(self);
    left_.notify_all();
    lock.unlock();
    if (before.joinable()) before.join();
  }

  std::mutex mutex_;
  std::condition_variable left_;
  std::list<std::thread> running_;
  std::thread last_;
};

}  // namespace filprove::engine
