// One call's work on a device: its copies, its spans, and the moments at which it can stop.
#pragma once

#include <deque>
#include <functional>
#include <span>

#include "base/work.h"
#include "cuda/device.h"

namespace filprove::cuda {

class Step {
 public:
  Step(Device& device, Work& work, int partition = kAllPartitions);
  Step(const Step&) = delete;
  Step& operator=(const Step&) = delete;
  // Leaves the streams idle, so that the step's buffers may go.
  ~Step();

  [[nodiscard]] Device& device() const { return device_; }
  [[nodiscard]] Stream& stream() const { return device_.compute(); }
  [[nodiscard]] Work& work() const { return work_; }

  // Times what `enqueue` puts on a stream, by events. The span is recorded once it is seen to be
  // over; nothing waits for it.
  template <class Enqueue>
  void timed(Phase phase, const Enqueue& enqueue) {
    timed(stream(), phase, 0, enqueue);
  }
  template <class Enqueue>
  void timed(Stream& on, Phase phase, uint64_t bytes, const Enqueue& enqueue) {
    const ProfilerRange range(phase);
    Event start = on.mark();
    enqueue();
    spans_.push_back({phase, bytes, std::move(start), on.mark()});
  }

  // Call after each batch of kernels. It keeps the host only a little ahead of the device, so that
  // a cancelled step ends soon and urgent work gets the card.
  void pace();
  // Waits for all work so far.
  void wait();

  // Copies through the staging buffers, which all threads fill by fill(offset, piece).
  using Fill = std::function<void(uint64_t, std::span<uint8_t>)>;
  void upload(Stream& on, void* to, uint64_t bytes, const Fill& fill);
  void upload(void* to, const void* from, uint64_t bytes);
  template <class Range>
  auto* upload(Arena& arena, const Range& values) {
    const std::span span(values);
    auto* to = arena.take<typename decltype(span)::value_type>(span.size());
    upload(to, span.data(), span.size_bytes());
    return to;
  }
  // After all work so far.
  void download(void* to, const void* from, uint64_t bytes);

 private:
  struct Timed {
    Phase phase;
    uint64_t bytes;
    Event start;
    Event end;
  };

  void wait_until(size_t batches_left);
  void record_ended();

  Device& device_;
  Work& work_;
  int partition_;
  std::unique_lock<std::timed_mutex> right_of_way_;
  Event origin_;
  Clock::time_point origin_time_;
  std::deque<Timed> spans_;
  std::deque<Event> batches_;
};

}  // namespace filprove::cuda
