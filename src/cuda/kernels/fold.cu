// Sums each group's buckets by the bits of their numbers, at two additions a bucket.
//
// Affine buckets first go through chains, in two directions: one adds the buckets that differ only
// in their top plan.fold_bits bits, and the other those that differ only in as many low bits. Each
// result is a much smaller group, and between them they still tell every bit apart.
#include "cuda/kernels/block.h"
#include "cuda/kernels/buckets.h"
#include "cuda/kernels/chains.h"

namespace filprove::cuda {
namespace {

// All of these chains are pieces, so that chain i leaves partial sum i.
struct ListChains {
  FILPROVE_HOST_DEVICE void operator()(uint32_t chain) const {
    const uint32_t chains = folded.size();
    const uint32_t length = 1U << fold_bits;
    if (chain == 0) {
      schedule->of_length[Schedule::kPiece] = chains;
      schedule->complete(length);
    }
    const uint32_t group =
        partition_point(folded.groups(), [&](uint32_t i) { return folded.first(i + 1) <= chain; });
    const uint32_t place = chain - folded.first(group);
    const bool over_top = group < layout.groups();
    const uint32_t first =
        layout.first(group % layout.groups()) + (over_top ? place : place * length);
    const uint32_t stride = over_top ? 1U << folded.bits(group) : 1;
    for (uint32_t step = 0; step < length; ++step) {
      references[(step * chains) + chain] = first + (step * stride);
    }
  }

  BucketLayout layout;
  BucketLayout folded;
  uint32_t fold_bits;
  Schedule* schedule;
  uint32_t* references;
};

template <class F>
struct ToXyzz {
  FILPROVE_HOST_DEVICE void operator()(uint32_t i) const { to[i] = Xyzz<F>::of(load(from + i)); }

  const AffinePoint<F>* from;
  Xyzz<F>* to;
};

// One level of the fold. Before it, a group's first 2^(level + 1) buckets hold the sums by their
// low bits, and for each higher j as many from 2^j on hold the part of those sums with bit j set.
// Each of these stretches adds its upper half to its lower.
template <class F>
struct FoldLevel {
  FILPROVE_HOST_DEVICE void operator()(uint32_t thread) const {
    const uint32_t stretches = layout.most_bits() - level;
    const uint32_t stretch = (thread >> level) % stretches;
    const uint32_t group = (thread >> level) / stretches;
    if (level + stretch >= layout.bits(group)) return;
    Xyzz<F>* low = buckets + layout.first(group) + (stretch == 0 ? 0 : 1U << (level + stretch)) +
                   (thread & ((1U << level) - 1));
    const Xyzz<F> high = load(low + (1U << level));
    if (high.is_identity()) return;
    Xyzz<F> sum = load(low);
    sum += high;
    *low = sum;
  }

  Xyzz<F>* buckets;
  BucketLayout layout;
  uint32_t level;
};

template <class F>
struct CollectPlanes {
  FILPROVE_HOST_DEVICE void operator()(uint32_t thread) const {
    const uint32_t plane = thread % each;
    const uint32_t group = thread / each;
    const uint32_t low_bits = folded.bits(group);
    const uint32_t by_high_bits = group + groups;
    Xyzz<F> sum{};
    if (plane + 1 == each) {
      sum = load(buckets + folded.first(group));
    } else if (plane < low_bits) {
      sum = load(buckets + folded.first(group) + (1U << plane));
    } else if (plane < low_bits + fold_bits && by_high_bits < folded.groups()) {
      sum = load(buckets + folded.first(by_high_bits) + (1U << (plane - fold_bits)));
    }
    planes[thread] = sum;
  }

  const Xyzz<F>* buckets;
  BucketLayout folded;
  uint32_t fold_bits;
  uint32_t groups;
  uint32_t each;
  Xyzz<F>* planes;
};

}  // namespace

template <class Group>
void enqueue_fold(Stream& stream, const MsmPlan& plan, const MsmBuffers& buffers) {
  using F = FieldOf<Group>;
  const BucketLayout& layout = plan.sort.layout;
  const BucketLayout folded = plan.folded();
  Xyzz<F>* buckets = as<Xyzz<F>>(plan.affine ? buffers.folded : buffers.buckets);
  if (plan.affine) {
    stream.clear(buffers.schedule, sizeof(Schedule));
    launch(stream, folded.size(),
           ListChains{layout, folded, plan.fold_bits, buffers.schedule, buffers.references});
    const ChainWork work{plan, buffers, plan.fold_load(), buffers.buckets, nullptr, true, true};
    for (uint32_t part = 0; part < work.load.parts; ++part) {
      enqueue_affine_chains<Group>(stream, work, part);
    }
    launch(stream, folded.size(), ToXyzz<F>{as<AffinePoint<F>>(buffers.partials), buckets});
  }
  for (uint32_t level = folded.most_bits(); level-- > 0;) {
    launch<curve_blocks(sizeof(AffinePoint<F>))>(
        stream, folded.groups() * (folded.most_bits() - level) << level,
        FoldLevel<F>{buckets, folded, level});
  }
  launch(stream, layout.groups() * plan.planes(),
         CollectPlanes<F>{buckets, folded, plan.fold_bits, layout.groups(), plan.planes(),
                          as<Xyzz<F>>(buffers.planes)});
}

template void enqueue_fold<Group1>(Stream&, const MsmPlan&, const MsmBuffers&);
template void enqueue_fold<Group2>(Stream&, const MsmPlan&, const MsmBuffers&);

}  // namespace filprove::cuda
