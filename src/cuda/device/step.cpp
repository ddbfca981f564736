#include "cuda/device/step.h"

#include <cstring>

#include "math/parallel.h"

namespace filprove::cuda {
namespace {

Event begin_on(Device& device) {
  device.select();
  return device.compute().mark();
}

}  // namespace

Step::Step(Device& device, Work& work, int partition)
    : device_(device),
      work_(work),
      partition_(partition),
      right_of_way_(device.right_of_way(), std::defer_lock),
      origin_(begin_on(device)),
      origin_time_(Clock::now()) {
  if (device.is_urgent()) right_of_way_.lock();
}

Step::~Step() {
  device_.compute().finish();
  device_.second().finish();
  device_.copies().finish();
  try {
    record_ended();
  } catch (const Error&) {  // NOLINT(*-empty-catch): a lost device has no timings, and was reported
  }
}

std::optional<Phase> Step::switch_span(std::optional<Phase> phase, uint64_t bytes) {
  std::optional<Phase> ended;
  if (open_) {
    ended = open_->phase;
    spans_.push_back({open_->phase, open_->bytes, std::move(open_->start), stream().mark()});
    open_.reset();
  }
  if (phase) open_ = {*phase, bytes, stream().mark()};
  return ended;
}

void Step::record_ended() {
  while (!spans_.empty() && spans_.front().end.happened() && origin_.happened()) {
    const Timed& span = spans_.front();
    work_.record({span.phase, partition_, origin_time_ + span.start.since(origin_),
                  span.end.since(span.start), span.bytes});
    spans_.pop_front();
  }
}

void Step::wait_until(Stream& on, size_t batches_left) {
  batches_.push_back(on.mark());
  for (; batches_.size() > batches_left; batches_.pop_front()) {
    batches_.front().wait();
    record_ended();
    work_.checkpoint();
  }
}

void Step::pace(Stream& on) {
  if (!paced_) return;
  wait_until(on, 1);
  // The heavy kernels fill the card until they end, so stream priority alone would make each of the
  // urgent work's many small kernels wait for one. The bound keeps this step moving regardless.
  constexpr std::chrono::milliseconds kLongestYield(250);
  if (!device_.is_urgent() &&
      right_of_way_.try_lock_until(std::chrono::system_clock::now() + kLongestYield)) {
    right_of_way_.unlock();
  }
  if (at_pace_) unpaced(at_pace_);
}

void Step::wait() { wait_until(stream(), 0); }

void Step::upload(Stream& on, void* to, uint64_t bytes, const Fill& fill) {
  for (uint64_t done = 0; done < bytes; done += Device::kSlotBytes) {
    Device::Slot& slot = device_.next_slot();
    const auto staged = slot.buffer->bytes().first(std::min(Device::kSlotBytes, bytes - done));
    for_pieces(staged.size(), size_t{1} << 20, [&](size_t begin, size_t end) {
      fill(done + begin, staged.subspan(begin, end - begin));
    });
    on.copy(static_cast<std::byte*>(to) + done, staged.data(), staged.size());
    slot.copied = on.mark();
    record_ended();
    work_.checkpoint();
  }
}

void Step::upload(Stream& on, void* to, const void* from, uint64_t bytes) {
  // The driver takes small copies into a buffer of its own, and does not wait for the stream.
  constexpr uint64_t kSmall = 1 << 16;
  if (bytes <= kSmall) {
    if (bytes > 0) on.copy(to, from, bytes);
    return;
  }
  upload(on, to, bytes, [&](uint64_t offset, std::span<uint8_t> piece) {
    std::memcpy(piece.data(), static_cast<const std::byte*>(from) + offset, piece.size());
  });
}

void Step::upload_each(Stream& on, void* to, std::span<const void* const> sources, uint64_t bytes) {
  upload(on, to, sources.size() * bytes, [&](uint64_t offset, std::span<uint8_t> piece) {
    while (!piece.empty()) {
      const uint64_t within = offset % bytes;
      const uint64_t count = std::min(piece.size(), bytes - within);
      std::memcpy(piece.data(), static_cast<const std::byte*>(sources[offset / bytes]) + within,
                  count);
      piece = piece.subspan(count);
      offset += count;
    }
  });
}

void Step::download(void* to, const void* from, uint64_t bytes) {
  wait();
  stream().copy(to, from, bytes);
  wait();
}

}  // namespace filprove::cuda
