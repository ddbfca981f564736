// One call's work on a device: its copies, its spans, and the moments at which it can stop.
#pragma once

#include <deque>
#include <functional>
#include <span>
#include <utility>
#include <vector>

#include "base/work.h"
#include "cuda/device/device.h"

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
  // over; nothing waits for it. On the step's stream, an inner span interrupts the outer one.
  template <class Enqueue>
  void timed(Phase phase, const Enqueue& enqueue) {
    timed(stream(), phase, 0, enqueue);
  }
  template <class Enqueue>
  void timed(Stream& on, Phase phase, uint64_t bytes, const Enqueue& enqueue) {
    const ProfilerRange range(phase);
    if (&on != &stream()) {
      Event start = on.mark();
      enqueue();
      spans_.push_back({phase, bytes, std::move(start), on.mark()});
      return;
    }
    const std::optional<Phase> outer = switch_span(phase, bytes);
    enqueue();
    switch_span(outer, 0);
  }

  // Call after each batch of kernels. It keeps the host only a little ahead of the device, so that
  // a cancelled step ends soon and urgent work gets the card.
  void pace() { pace(stream()); }
  void pace(Stream& on);
  // Has every pace() end with this call, which is itself unpaced. Null stops that.
  void at_each_pace(std::function<void()> call) { at_pace_ = std::move(call); }
  // Runs `enqueue` without pacing, so that the host is soon free to bring the next chunk.
  template <class Enqueue>
  void unpaced(const Enqueue& enqueue) {
    const bool before = std::exchange(paced_, false);
    enqueue();
    paced_ = before;
  }
  // Waits for all work so far.
  void wait();

  // Copies through the staging buffers, which all threads fill by fill(offset, piece).
  using Fill = std::function<void(uint64_t, std::span<uint8_t>)>;
  void upload(Stream& on, void* to, uint64_t bytes, const Fill& fill);
  void upload(Stream& on, void* to, const void* from, uint64_t bytes);
  void upload(void* to, const void* from, uint64_t bytes) { upload(stream(), to, from, bytes); }
  template <class Range>
  auto* upload(Arena& arena, const Range& values) {
    const std::span span(values);
    auto* to = arena.take<typename decltype(span)::value_type>(span.size());
    upload(to, span.data(), span.size_bytes());
    return to;
  }
  // Copies the same number of bytes from each source, and puts them side by side.
  void upload_each(Stream& on, void* to, std::span<const void* const> sources, uint64_t bytes);
  // Keeps host memory that a copy reads alive until the step ends.
  void hold(std::shared_ptr<const void> memory) { held_.push_back(std::move(memory)); }
  // After all work so far.
  void download(void* to, const void* from, uint64_t bytes);

 private:
  struct Timed {
    Phase phase;
    uint64_t bytes;
    Event start;
    Event end;
  };

  struct Open {
    Phase phase;
    uint64_t bytes;
    Event start;
  };

  // Ends the open span, if any, and returns its phase.
  std::optional<Phase> switch_span(std::optional<Phase> phase, uint64_t bytes);
  void wait_until(Stream& on, size_t batches_left);
  void record_ended();

  Device& device_;
  Work& work_;
  int partition_;
  bool paced_ = true;
  std::unique_lock<std::timed_mutex> right_of_way_;
  Event origin_;
  Clock::time_point origin_time_;
  std::deque<Timed> spans_;
  std::optional<Open> open_;
  std::deque<Event> batches_;
  std::function<void()> at_pace_;
  std::vector<std::shared_ptr<const void>> held_;
};

}  // namespace filprove::cuda
