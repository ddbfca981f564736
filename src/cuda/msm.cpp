#include "cuda/msm.h"

#include "cuda/kernels/buckets.h"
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
// buckets plus 2^j times each plane j.
template <class Group>
Point<Group> join_windows(const Windows& windows, const Plane<Group>* planes, uint32_t stride) {
  Point<Group> sum;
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
    : step_(step),
      shape_(in_group(shape, Affine<Group>::kBytes)),
      plan_(plan_msm(shape_, arena.left(), step.device().traits(), step.device().tuning())),
      buffers_(plan_, arena) {}

template <class Group>
std::vector<Point<Group>> Msm<Group>::compute(Step& step, Phase phase, const MsmShape& shape,
                                              Arena arena, const std::function<void(Msm&)>& add) {
  std::vector<Point<Group>> sums;
  step.timed(phase, [&] {
    Msm msm(step, shape, arena);
    const uint64_t buckets = uint64_t{msm.plan_.groups} << msm.plan_.bucket_bits;
    step.stream().clear(msm.buffers_.buckets, buckets * sizeof(Plane<Group>));
    add(msm);
    enqueue_fold<Group>(step.stream(), msm.plan_, msm.buffers_);
    sums = msm.read_sums();
  });
  return sums;
}

template <class Group>
template <class Entries>
void Msm<Group>::for_passes(const Run& run, const Entries& enqueue_entries) {
  const uint32_t pieces = (run.count + plan_.pass_entries - 1) / plan_.pass_entries;
  const uint32_t piece = (run.count + pieces - 1) / pieces;
  const uint32_t most_groups = std::min(plan_.pass_groups, plan_.pass_entries / piece);
  for (uint32_t done = 0; done < run.count; done += piece) {
    const std::byte* points = run.points + (size_t{done} * plan_.point_bytes);
    for (uint32_t group = 0; group < plan_.groups; group += most_groups) {
      const PassRange range{run.first + done, std::min(piece, run.count - done), group,
                            std::min(most_groups, plan_.groups - group)};
      enqueue_entries(range, points);
      enqueue_pass<Group>(step_.stream(), plan_, buffers_, points, range.points * range.groups,
                          group, range.groups);
      // While a chunk is worked on, the host must be free to bring the next.
      if (!run.streamed) step_.pace();
    }
  }
}

template <class Group>
void Msm<Group>::add_scaled(const Run& run, const ScalarsView& scalars) {
  for_passes(run, [&](const PassRange& range, const std::byte* /*points*/) {
    enqueue_digit_entries(step_.stream(), plan_, buffers_, scalars, range);
  });
}

template <class Group>
void Msm<Group>::add_chosen(const Run& run, const WitnessesView& witnesses,
                            const r1cs::Bitmap* members, VariableRange range,
                            std::byte* field_points) {
  const auto variable = [&](uint32_t point) {
    return members != nullptr ? members->select(point) : point;
  };
  for_passes(run, [&](const PassRange& pass, const std::byte* points) {
    range.first_point = pass.first_point;
    range.begin = variable(pass.first_point);
    range.end = variable(pass.first_point + pass.points);
    enqueue_pattern_entries(step_.stream(), plan_, buffers_, witnesses, range, points,
                            field_points);
  });
}

template <class Group>
std::vector<Point<Group>> Msm<Group>::read_sums() {
  const uint32_t stride = plan_.bucket_bits + 1;
  std::vector<Plane<Group>> planes(size_t{plan_.groups} * stride);
  step_.download(planes.data(), buffers_.planes, std::span(planes).size_bytes());
  std::vector<Point<Group>> sums(shape_.sets);
  for_indices(sums.size(), 1, [&](size_t set) {
    sums[set] = shape_.bits ? planes[set].jacobian()
                            : join_windows(plan_.windows,
                                           &planes[set * plan_.windows.count * stride], stride);
  });
  return sums;
}

template <class Group>
Point<Group> sum_over(Step& step, Phase phase, const Bases& bases, const ScalarsView& scalars,
                      int64_t window_bits, Arena arena) {
  const bool sparse = scalars.points != nullptr;
  const auto points = static_cast<uint32_t>(sparse ? scalars.count : bases.size());
  if (points == 0) return {};
  const MsmShape shape{
      .points = points, .resident = std::min(points, bases.resident()), .window_bits = window_bits};
  return Msm<Group>::compute(step, phase, shape, arena, [&](Msm<Group>& msm) {
    bases.for_runs(step, msm.plan(), msm.buffers(), [&](Run run) {
      if (sparse) run.count = points;
      msm.add_scaled(run, scalars);
    });
  })[0];
}

template class Msm<Group1>;
template class Msm<Group2>;
template G1 sum_over(Step&, Phase, const Bases&, const ScalarsView&, int64_t, Arena);
template G2 sum_over(Step&, Phase, const Bases&, const ScalarsView&, int64_t, Arena);

}  // namespace filprove::cuda
