#include "frontends/lotus/strand.h"

#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>

#include "base/log.h"

namespace filprove::frontends::lotus {

struct Strand::Loop {
  void run() {
    const auto guard = boost::asio::make_work_guard(context);
    while (!context.stopped()) {
      try {
        context.run();
      } catch (const std::exception& error) {
        log_error("a task of the Lotus worker failed", {{"reason", error.what()}});
      }
    }
  }

  boost::asio::io_context context;
};

Strand::Strand() : loop_(std::make_shared<Loop>()), thread_(&Loop::run, loop_.get()) {}

void Strand::after(Clock::duration delay, Task task) const {
  const auto timer = std::make_shared<boost::asio::steady_timer>(loop_->context, delay);
  timer->async_wait([timer, task = std::move(task)](boost::system::error_code) { task(); });
}

void Strand::repeat(std::function<Clock::duration()> task) const {
  post([this, task = std::move(task)] {
    const auto again = [this, task] { repeat(task); };
    try {
      after(task(), again);
    } catch (...) {
      after(std::chrono::seconds(1), again);
      throw;
    }
  });
}

std::function<void(Strand::Task)> Strand::poster() const {
  return [weak = std::weak_ptr(loop_)](Task task) {
    if (const auto loop = weak.lock()) boost::asio::post(loop->context, std::move(task));
  };
}

void Strand::stop() {
  stop_.request_stop();
  loop_->context.stop();
  if (thread_.joinable()) thread_.join();
}

}  // namespace filprove::frontends::lotus
