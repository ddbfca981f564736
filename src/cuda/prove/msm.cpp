#include "cuda/prove/msm.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "cuda/kernels/repeats.h"
#include "cuda/plan/occupancy.h"
#include "math/parallel.h"

namespace filprove::cuda {
namespace {

blst_fp operator*(const blst_fp& a, const blst_fp& b) {
  blst_fp product;
  blst_fp_mul(&product, &a, &b);
  return product;
}

blst_fp2 operator*(const blst_fp2& a, const blst_fp2& b) {
  blst_fp2 product;
  blst_fp2_mul(&product, &a, &b);
  return product;
}

// A point as the kernels leave it.
template <class Group>
struct Plane {
  // With Z = zzz, since zz^3 = zzz^2.
  [[nodiscard]] Point<Group> jacobian() const {
    Point<Group> point;
    point.raw = {x * zz * zz, y * zzz * zzz, zzz};
    return point;
  }

  typename Group::Field x, y, zz, zzz;
};

// Bucket b of a window stands for the digit b + 1, so the window's sum is the sum of all its
// buckets plus 2^j times each plane j. `sum` is that of the windows above these.
template <class Group>
Point<Group> join_windows(const Windows& windows, const Plane<Group>* planes, uint32_t stride,
                          Point<Group> sum = {}) {
  for (uint32_t window = windows.count; window-- > 0;) {
    const Plane<Group>* plane = planes + (size_t{window} * stride);
    sum = sum.doubled();
    for (uint32_t bit = windows.width(window) - 1; bit-- > 0;) {
      sum = sum.doubled() + plane[bit].jacobian();
    }
    sum += plane[stride - 1].jacobian();
  }
  return sum;
}

MsmShape in_group(MsmShape shape, uint32_t point_bytes) {
  shape.point_bytes = point_bytes;
  return shape;
}

}  // namespace

template <class Group>
Msm<Group>::Msm(Step& step, const MsmShape& shape, Arena arena)
    : Msm(step, step.stream(),
          plan_msm(in_group(shape, Affine<Group>::kBytes), arena.left(), step.device().traits(),
                   step.device().tuning()),
          arena) {
  shape_ = shape;
}

template <class Group>
Msm<Group>::Msm(Step& step, Stream& stream, const MsmPlan& plan, Arena arena)
    : step_(step), stream_(stream), plan_(plan), buffers_(plan_, arena) {
  stream.clear(buffers_.buckets, plan_.bucket_bytes());
}

template <class Group>
Run Msm<Group>::next_pass(Run& run) const {
  const auto points =
      static_cast<uint32_t>(divide_up(run.count, divide_up(run.count, plan_.pass_points)));
  const Run pass{run.points, run.first, points};
  run = {run.points + (size_t{points} * plan_.point_bytes), run.first + points, run.count - points};
  return pass;
}

template <class Group>
void Msm<Group>::take_chains(uint64_t entries, const std::byte* points) {
  chains_.emplace(plan_, buffers_, plan_.load(plan_.sort, entries), points, buffers_.buckets,
                  plan_.affine, std::exchange(is_empty_, false));
}

template <class Group>
bool Msm<Group>::add_next_part() {
  if (!chains_) return false;
  (chains_->affine ? enqueue_affine_chains<Group> : enqueue_xyzz_chains<Group>)(stream_, *chains_,
                                                                                part_);
  if (++part_ == chains_->load.parts) {
    enqueue_partial_sums<Group>(stream_, *chains_);
    chains_.reset();
    part_ = 0;
  }
  step_.pace(stream_);
  return true;
}

template <class Group>
void Msm<Group>::sort_next_pass() {
  const Run pass = next_pass(left_);
  const PassScalars own{scalars_, pass.first, pass.count};
  if (plan_.merge) {
    enqueue_find_repeats(stream_, plan_, buffers_, own);
    enqueue_key_sort(stream_, *plan_.merge, buffers_, pass.count);
    stream_.clear(buffers_.merged_points, size_t{plan_.merge->layout.size()} * plan_.point_bytes);
    chains_.emplace(plan_, buffers_, plan_.load(*plan_.merge, uint64_t{pass.count} * shape_.sets),
                    pass.points, buffers_.merged_points, true, true);
    while (add_next_part()) {
    }
  }
  enqueue_digit_sort(stream_, plan_, buffers_, own);
  // A merged point stands for at least two of the pass's own.
  take_chains(uint64_t{pass.count} * plan_.sort.layout.groups(), pass.points);
}

template <class Group>
void Msm<Group>::start(const Run& run, const ScalarsView& scalars) {
  left_ = run;
  scalars_ = scalars;
}

template <class Group>
bool Msm<Group>::advance() {
  if (!chains_ && left_.count > 0) sort_next_pass();
  return add_next_part();
}

template <class Group>
void Msm<Group>::add_scaled(const Run& run, const ScalarsView& scalars) {
  start(run, scalars);
  while (advance()) {
  }
}

template <class Group>
void Msm<Group>::add_chosen(const Run& run, const WitnessesView& witnesses,
                            const r1cs::Bitmap* members, const r1cs::BitmapWord* on_device) {
  const auto variable = [&](uint32_t point) {
    return members != nullptr ? members->select(point) : point;
  };
  for (Run left = run; left.count > 0;) {
    const Run pass = next_pass(left);
    const VariableRange range{on_device, pass.first, variable(pass.first),
                              variable(pass.first + pass.count)};
    enqueue_patterns(stream_, witnesses, range, plan_.sort.layout.bits(0), buffers_.references);
    enqueue_key_sort(stream_, plan_.sort, buffers_, pass.count);
    take_chains(pass.count, pass.points);
    while (add_next_part()) {
    }
  }
}

template <class Group>
std::vector<Point<Group>> Msm<Group>::sums() {
  enqueue_fold<Group>(stream_, plan_, buffers_);
  const uint32_t stride = plan_.planes();
  const Windows& windows = plan_.sort.layout.windows;
  std::vector<Plane<Group>> planes(size_t{plan_.sort.layout.groups()} * stride);
  step_.download(planes.data(), buffers_.planes, std::span(planes).size_bytes());
  std::vector<Point<Group>> sums(shape_.sets);
  for_indices(sums.size(), 1, [&](size_t set) {
    sums[set] = shape_.bits ? planes[set].jacobian()
                            : join_windows(windows, &planes[set * windows.count * stride], stride);
  });
  return sums;
}

template <class Group>
void Msm<Group>::fold_into(std::byte* planes) {
  buffers_.planes = planes;
  enqueue_fold<Group>(stream_, plan_, buffers_);
}

template class Msm<Group1>;
template class Msm<Group2>;

G1 sum_in_bands(Step& step, const MsmShape& shape, const Run& run, const ScalarsView& scalars,
                Arena arena) {
  Device& device = step.device();
  const BandsPlan plan = plan_bands(shape, arena.left(), device.traits(), device.tuning());
  const std::vector<MsmPlan>& bands = plan.bands;
  if (bands.empty()) fail_for_budget(shape, arena.left());
  std::vector<uint64_t> offsets = {0};
  for (const MsmPlan& band : bands) offsets.push_back(offsets.back() + band.plane_bytes());
  auto* const on_device = arena.take<std::byte>(offsets.back());

  // The streams take turns, and each takes the next band when it has finished one.
  struct Track {
    Stream* stream;
    Arena arena;
    std::unique_ptr<Msm<Group1>> msm;
    size_t band = 0;
  };
  size_t next_band = 0;
  const auto advance = [&](Track& track) {
    while (!track.msm || !track.msm->advance()) {
      if (track.msm) std::exchange(track.msm, nullptr)->fold_into(on_device + offsets[track.band]);
      if (next_band == bands.size()) return false;
      track.band = next_band++;
      track.msm =
          std::make_unique<Msm<Group1>>(step, *track.stream, bands[track.band], track.arena);
      track.msm->start(run, scalars);
    }
    return true;
  };
  std::vector<Track> tracks;
  if (plan.streams == 2) tracks.push_back({&device.second(), arena.split(arena.left() / 2)});
  tracks.push_back({&step.stream(), arena});
  device.second().wait_for(step.stream().mark());
  while (std::ranges::count_if(tracks, advance) > 0) {
  }
  step.stream().wait_for(device.second().mark());

  std::vector<Plane<Group1>> planes(offsets.back() / sizeof(Plane<Group1>));
  step.download(planes.data(), on_device, offsets.back());
  G1 sum;
  for (size_t i = bands.size(); i-- > 0;) {
    sum = join_windows(bands[i].sort.layout.windows, &planes[offsets[i] / sizeof(Plane<Group1>)],
                       bands[i].planes(), sum);
  }
  return sum;
}

}  // namespace filprove::cuda
