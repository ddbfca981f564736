#include "cuda/prove/msm.h"

#include <ranges>

#include "cuda/kernels/buckets.h"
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
    : Msm(step,
          plan_msm(in_group(shape, Affine<Group>::kBytes), arena.left(), step.device().traits(),
                   step.device().tuning()),
          arena) {
  shape_ = shape;
}

template <class Group>
Msm<Group>::Msm(Step& step, const MsmPlan& plan, Arena arena)
    : step_(step), plan_(plan), buffers_(plan_, arena) {
  step.stream().clear(buffers_.buckets, plan_.bucket_bytes());
}

template <class Group>
template <class Pass>
void Msm<Group>::for_passes(const Run& run, const Pass& pass) {
  if (run.count == 0) return;
  const auto points =
      static_cast<uint32_t>(divide_up(run.count, divide_up(run.count, plan_.pass_points)));
  for (uint32_t done = 0; done < run.count; done += points) {
    pass(Run{run.points + (size_t{done} * plan_.point_bytes), run.first + done,
             std::min(points, run.count - done)});
  }
}

template <class Group>
void Msm<Group>::add_chains(const SortPlan& sort, uint64_t entries, const std::byte* points,
                            std::byte* buckets, bool affine) {
  const ChainWork work{plan_, buffers_, plan_.load(sort, entries), points, buckets, affine};
  for (uint32_t part = 0; part < work.load.parts; ++part) {
    (affine ? enqueue_affine_chains<Group> : enqueue_xyzz_chains<Group>)(step_.stream(), work,
                                                                         part);
    if (part + 1 == work.load.parts) enqueue_partial_sums<Group>(step_.stream(), work);
    step_.pace();
  }
}

template <class Group>
void Msm<Group>::add_scaled(const Run& run, const ScalarsView& scalars) {
  Stream& stream = step_.stream();
  for_passes(run, [&](const Run& pass) {
    const PassScalars own{scalars, pass.first, pass.count};
    if (plan_.merge) {
      enqueue_find_repeats(stream, plan_, buffers_, own);
      enqueue_key_sort(stream, *plan_.merge, buffers_, pass.count);
      stream.clear(buffers_.merged_points, size_t{plan_.merge->layout.size()} * plan_.point_bytes);
      add_chains(*plan_.merge, uint64_t{pass.count} * shape_.sets, pass.points,
                 buffers_.merged_points, true);
    }
    enqueue_digit_sort(stream, plan_, buffers_, own);
    // A merged point stands for at least two of the pass's own.
    add_chains(plan_.sort, uint64_t{pass.count} * plan_.sort.layout.groups(), pass.points,
               buffers_.buckets, plan_.affine);
  });
}

template <class Group>
void Msm<Group>::add_chosen(const Run& run, const WitnessesView& witnesses,
                            const r1cs::Bitmap* members, const r1cs::BitmapWord* on_device) {
  const auto variable = [&](uint32_t point) {
    return members != nullptr ? members->select(point) : point;
  };
  for_passes(run, [&](const Run& pass) {
    const VariableRange range{on_device, pass.first, variable(pass.first),
                              variable(pass.first + pass.count)};
    enqueue_patterns(step_.stream(), witnesses, range, plan_.sort.layout.bits(0),
                     buffers_.references);
    enqueue_key_sort(step_.stream(), plan_.sort, buffers_, pass.count);
    add_chains(plan_.sort, pass.count, pass.points, buffers_.buckets, plan_.affine);
  });
}

template <class Group>
std::vector<Point<Group>> Msm<Group>::sums() {
  enqueue_fold<Group>(step_.stream(), plan_, buffers_);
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
  enqueue_fold<Group>(step_.stream(), plan_, buffers_);
}

template class Msm<Group1>;
template class Msm<Group2>;

G1 sum_in_bands(Step& step, const MsmShape& shape, const Run& run, const ScalarsView& scalars,
                Arena arena) {
  const Device& device = step.device();
  const std::vector<MsmPlan> bands =
      plan_bands(shape, arena.left(), device.traits(), device.tuning()).bands;
  if (bands.empty()) fail_for_budget(shape, arena.left());
  uint64_t bytes = 0;
  for (const MsmPlan& band : bands) bytes += band.plane_bytes();
  auto* const on_device = arena.take<std::byte>(bytes);

  uint64_t offset = 0;
  for (const MsmPlan& band : bands | std::views::reverse) {
    Msm<Group1> msm(step, band, arena);
    msm.add_scaled(run, scalars);
    msm.fold_into(on_device + offset);
    offset += band.plane_bytes();
    step.pace();
  }

  std::vector<Plane<Group1>> planes(bytes / sizeof(Plane<Group1>));
  step.download(planes.data(), on_device, bytes);
  const Plane<Group1>* next = planes.data();
  G1 sum;
  for (const MsmPlan& band : bands | std::views::reverse) {
    sum = join_windows(band.sort.layout.windows, next, band.planes(), sum);
    next += size_t{band.sort.layout.groups()} * band.planes();
  }
  return sum;
}

}  // namespace filprove::cuda
