#include "cuda/bases.h"

#include "cuda/kernels/decode.h"
#include "groth16/key_format.h"

namespace filprove::cuda {

Bases::Bases(groth16::PointArray source, uint32_t point_bytes)
    : source_(std::move(source)),
      point_bytes_(point_bytes),
      segments_((source_.count + kSegmentPoints - 1) / kSegmentPoints) {}

void Bases::reserve(Device& device, uint64_t& budget) {
  const uint64_t held = on_device_.size();
  const uint64_t allowed = bytes(std::min<uint64_t>(size(), budget / point_bytes_));
  if (allowed != held) {
    const uint64_t wanted = std::min(allowed, bytes((held + device.room()) / point_bytes_));
    // Growing means loading again, which a few more points do not repay.
    if (wanted == allowed || wanted > held + (held / 4)) {
      release();
      on_device_ = device.try_allocate(wanted);
    }
  }
  budget -= on_device_.size();
}

bool Bases::release() {
  resident_ = 0;
  return std::exchange(on_device_, {}).size() > 0;
}

void Bases::fill(Step& step, uint32_t* flag, const std::function<void()>& advanced) {
  const uint32_t reserved = on_device_.size() / point_bytes_;
  while (resident_ < reserved) {
    const uint32_t count = std::min(reserved - resident_, 4 * kSegmentPoints);
    read_checked(step, resident_, count, on_device_.data() + bytes(resident_), flag);
    resident_ += count;
    advanced();
  }
}

void Bases::keep_on_host(Step& step, uint64_t& budget, const std::function<void()>& advanced) {
  for (size_t i = 0; i < segments_.size(); ++i) {
    const uint32_t first = i * kSegmentPoints;
    const uint32_t count = std::min(kSegmentPoints, size() - first);
    const bool wanted = first + count > resident_ && bytes(count) <= budget;
    if (wanted) budget -= bytes(count);
    if (wanted == (segments_[i] != nullptr)) continue;
    if (!wanted) {
      segments_[i].reset();
      host_bytes_ -= bytes(count);
      continue;
    }
    auto segment = std::make_unique<HostBuffer>(bytes(count));
    for_pieces(bytes(count), size_t{2} << 20, [&](size_t begin, size_t end) {
      source_.file->read(source_.offset + bytes(first) + begin,
                         segment->bytes().subspan(begin, end - begin));
    });
    segment->pin(step.device().ordinal());
    segments_[i] = std::move(segment);
    host_bytes_ += bytes(count);
    advanced();
  }
}

void Bases::copy(Step& step, Stream& on, uint32_t first, uint32_t count, std::byte* to) const {
  while (count > 0) {
    const uint32_t within = first % kSegmentPoints;
    const uint32_t piece = std::min(count, kSegmentPoints - within);
    if (const auto& segment = segments_[first / kSegmentPoints]) {
      on.copy(to, &segment->bytes()[bytes(within)], bytes(piece));
    } else {
      step.upload(on, to, bytes(piece), [&](uint64_t offset, std::span<uint8_t> out) {
        source_.file->read(source_.offset + bytes(first) + offset, out);
      });
    }
    first += piece;
    count -= piece;
    to += bytes(piece);
  }
}

void Bases::read_checked(Step& step, uint32_t first, uint32_t count, std::byte* to,
                         uint32_t* flag) const {
  step.stream().clear(flag, sizeof *flag);
  copy(step, step.stream(), first, count, to);
  enqueue_decode(step.stream(), to, count, point_bytes_, flag);
  uint32_t bad = 0;
  step.download(&bad, flag, sizeof bad);
  if (bad != 0) groth16::fail_off_curve(*source_.file, source_.offset + bytes(first + bad - 1));
}

void Bases::for_runs(Step& step, const MsmPlan& plan, const MsmBuffers& buffers,
                     const RunVisitor& visit) const {
  Stream& compute = step.stream();
  Stream& copies = step.device().copies();
  // When each chunk buffer is free. Until now, earlier work may use that memory.
  std::array<Event, 2> vacated = {compute.mark(), compute.mark()};
  if (resident_ > 0) visit({on_device_.data(), 0, resident_, false});
  size_t turn = 0;
  for (uint32_t first = resident_; first < size(); first += plan.chunk_points, turn = 1 - turn) {
    const uint32_t count = std::min(plan.chunk_points, size() - first);
    std::byte* chunk = buffers.chunks[turn];
    copies.wait_for(vacated[turn]);
    step.timed(copies, Phase::kUpload, bytes(count),
               [&] { copy(step, copies, first, count, chunk); });
    compute.wait_for(copies.mark());
    enqueue_decode(compute, chunk, count, point_bytes_);
    visit({chunk, first, count, true});
    vacated[turn] = compute.mark();
    step.pace();
  }
}

}  // namespace filprove::cuda
