#include "cuda/key/point_array.h"

#include "cuda/kernels/decode.h"

namespace filprove::cuda {

void upload_points(Step& step, Stream& on, const PointSource& source, uint32_t first,
                   uint32_t count, std::byte* to) {
  step.upload(on, to, source.bytes(count), [&](uint64_t offset, std::span<uint8_t> out) {
    source.read(source.bytes(first) + offset, out);
  });
}

void decode_checked(Step& step, const PointSource& source, uint32_t first, uint32_t count,
                    std::byte* points, uint32_t* flag) {
  step.stream().clear(flag, sizeof *flag);
  enqueue_decode(step.stream(), points, count, source.point_bytes(), flag);
  uint32_t bad = 0;
  step.download(&bad, flag, sizeof bad);
  if (bad != 0) source.fail_off_curve(first + bad - 1);
}

void Bases::reserve(Device& device, uint64_t& budget) {
  const auto whole_points = [&](uint64_t bytes) {
    return source_.bytes(std::min<uint64_t>(size(), bytes / source_.point_bytes()));
  };
  const uint64_t held = on_device_.size();
  const uint64_t allowed = whole_points(budget);
  if (allowed != held) {
    const uint64_t wanted = std::min(allowed, whole_points(held + device.room()));
    // Growing means loading again, which a few more points do not repay.
    if (wanted == allowed || wanted > held + (held / 4)) {
      release();
      on_device_ = device.try_allocate(wanted);
    }
  }
  budget -= on_device_.size();
}

void Bases::release() {
  resident_ = copied_ = 0;
  on_device_ = {};
}

void Bases::fill(Step& step, uint32_t* flag, const std::function<void()>& advanced) {
  constexpr uint32_t kPointsAtOnce = 1 << 23;
  while (resident_ < reserved()) {
    const bool is_copied = resident_ < copied_;
    const uint32_t count = std::min((is_copied ? copied_ : reserved()) - resident_, kPointsAtOnce);
    std::byte* to = on_device_.data() + source_.bytes(resident_);
    if (!is_copied) copy(step, step.stream(), resident_, count, to);
    // Decoding is in place, so if it is cut short the points must be copied again.
    const uint32_t copied = std::exchange(copied_, resident_);
    decode_checked(step, source_, resident_, count, to, flag);
    resident_ += count;
    copied_ = std::max<uint32_t>(copied, resident_);
    advanced();
  }
}

void Bases::append_copy(Stream& on, std::span<const uint8_t> points) {
  on.copy(on_device_.data() + source_.bytes(copied_), points.data(), points.size());
  copied_ += points.size() / source_.point_bytes();
}

bool Bases::is_pinned(uint32_t first, uint32_t count) const {
  for (const uint32_t end = first + count; first < end;) {
    const HostCopy::Segment segment = host_.segment_with(array_, first);
    if (!segment.buffer) return false;
    first = segment.first + segment.count;
  }
  return true;
}

void Bases::copy(Step& step, Stream& on, uint32_t first, uint32_t count, std::byte* to) const {
  while (count > 0) {
    const HostCopy::Segment segment = host_.segment_with(array_, first);
    const uint32_t within = first - segment.first;
    const uint32_t piece = std::min(count, segment.count - within);
    if (segment.buffer) {
      // Another card's thread may drop the segment meanwhile.
      step.hold(segment.buffer);
      on.copy(to, &segment.buffer->bytes()[source_.bytes(within)], source_.bytes(piece));
    } else {
      upload_points(step, on, source_, first, piece, to);
    }
    first += piece;
    count -= piece;
    to += source_.bytes(piece);
  }
}

}  // namespace filprove::cuda
