#include "cuda/kernels/buckets.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "cuda/kernels/affine_round.h"

namespace filprove::cuda {
namespace {

template <class F>
constexpr int kBlocks = curve_blocks(sizeof(AffinePoint<F>));

template <class F>
struct ReferencedPoints {
  FILPROVE_SHARED AffinePoint<F> operator[](uint32_t entry) const {
    return view[references != nullptr ? references[entry] : entry];
  }

  PointView<F> view;
  const uint32_t* references;
};

// Each thread adds an equal slice of the sorted entries, so the work is even however full a bucket
// is. A bucket belongs to the thread that holds its first entry. A thread whose slice starts in the
// middle of a bucket leaves that part as a carry, and the carries are summed in the same way.
template <class F, class Source>
struct SumSlices {
  FILPROVE_SHARED void operator()(uint32_t thread) const {
    const uint32_t total = counted != nullptr ? *counted : count;
    const uint32_t length = (total + threads - 1) / threads;
    const uint32_t begin = std::min(thread * length, total);
    const uint32_t end = std::min(begin + length, total);
    uint32_t key = begin > 0 && begin < end && keys[begin - 1] == keys[begin] ? keys[begin] : kNone;
    carry_keys[thread] = key;
    Xyzz<F>* home = carry_sums + thread;
    Xyzz<F> sum{};
    FILPROVE_ROLLED
    for (uint32_t entry = begin; entry < begin + length; ++entry) {
      keep_in_step();
      if (entry >= end) continue;
      if (const uint32_t next = keys[entry]; next != key) {
        if (key != kNone) *home = sum;
        key = next;
        if (key != kNone) sum = load(home = buckets + key);
      }
      if (key != kNone) sum += source[entry];
    }
    if (key != kNone) *home = sum;
  }

  const uint32_t* keys;
  Source source;
  const uint32_t* counted;  // where the device keeps the count, or null to use `count`
  uint32_t count;
  uint32_t threads;
  Xyzz<F>* buckets;
  uint32_t* carry_keys;
  Xyzz<F>* carry_sums;
};

// One level of the fold. Before it, a group's first 2^(level + 1) buckets hold the sums by their
// low bits, and for each higher j as many from 2^j on hold the part of those sums with bit j set.
// Each of these stretches adds its upper half to its lower: two additions a bucket in all.
template <class F>
struct FoldLevel {
  FILPROVE_SHARED void operator()(uint32_t thread) const {
    const uint32_t stretches = bucket_bits - level;
    const uint32_t stretch = (thread >> level) % stretches;
    const uint32_t group = (thread >> level) / stretches;
    Xyzz<F>* low = buckets + (size_t{group} << bucket_bits) +
                   (stretch == 0 ? 0 : 1U << (level + stretch)) + (thread & ((1U << level) - 1));
    const Xyzz<F> high = load(low + (1U << level));
    if (high.is_identity()) return;
    Xyzz<F> sum = load(low);
    sum += high;
    *low = sum;
  }

  Xyzz<F>* buckets;
  uint32_t bucket_bits;
  uint32_t level;
};

template <class F>
struct CollectPlanes {
  FILPROVE_SHARED void operator()(uint32_t thread) const {
    const uint32_t plane = thread % (bucket_bits + 1);
    const size_t group = thread / (bucket_bits + 1);
    planes[thread] =
        load(buckets + (group << bucket_bits) + (plane == bucket_bits ? 0 : 1U << plane));
  }

  const Xyzz<F>* buckets;
  uint32_t bucket_bits;
  Xyzz<F>* planes;
};

uint32_t divide_up(uint32_t a, uint32_t b) { return (a + b - 1) / b; }

template <class F>
void enqueue_slices(Stream& stream, const MsmPlan& plan, const MsmBuffers& buffers,
                    const ReferencedPoints<F>& points, const uint32_t* count, uint32_t most,
                    Xyzz<F>* buckets) {
  auto [carries, next] = buffers.carries;
  uint32_t threads = plan.slices(most);
  launch<kBlocks<F>>(
      stream, threads,
      SumSlices<F, ReferencedPoints<F>>{buffers.keys.current, points, count, 0, threads, buckets,
                                        carries.keys, as<Xyzz<F>>(carries.sums)});
  for (; threads > 1; std::swap(carries, next)) {
    const uint32_t entries = std::exchange(threads, divide_up(threads, MsmPlan::kShortestSlice));
    launch(stream, threads,
           SumSlices<F, const Xyzz<F>*>{carries.keys, as<Xyzz<F>>(carries.sums), nullptr, entries,
                                        threads, buckets, next.keys, as<Xyzz<F>>(next.sums)});
  }
}

}  // namespace

template <class Group>
void enqueue_pass(Stream& stream, const MsmPlan& plan, MsmBuffers buffers, const std::byte* bases,
                  uint32_t entries, uint32_t first_group, uint32_t groups) {
  using F = FieldOf<Group>;
  const uint32_t buckets = groups << plan.bucket_bits;
  SortBuffer& keys = buffers.keys;
  SortBuffer& starts = buffers.starts;
  stream.sort_pairs(keys, buffers.references, entries, std::bit_width(buckets), buffers.scratch);
  launch(stream, buckets + 1, FindStarts{keys.current, entries, starts.current});

  ReferencedPoints<F> points{{as<Quad>(bases), false}, buffers.references.current};
  uint32_t most = entries;  // only the device knows the exact count
  for (uint32_t round = 0, rounds = plan.rounds(entries, groups); round < rounds; ++round) {
    launch(stream, buckets + 1, HalveCounts{starts.current, buckets, starts.spare});
    stream.exclusive_sum(starts.spare, buckets + 1, buffers.scratch);
    launch(stream, divide_up(most, 2),
           ListPairs{keys.current, points.references, starts.current, starts.spare, buckets,
                     keys.spare, buffers.pairs});
    std::swap(keys.current, keys.spare);
    std::swap(starts.current, starts.spare);
    most = (most + std::min(most, buckets)) / 2;

    Quad* results = as<Quad>(buffers.halves[round % 2]);
    const auto [blocks, waves] = plan.waves(most);
    launch<affine_blocks(sizeof(AffinePoint<F>))>(
        stream, waves * blocks * kBlockThreads,
        AddPairs<F>{points.view, buffers.pairs, starts.current + buckets, results, blocks, waves,
                    plan.affine_batch});
    points = {{results, true}, nullptr};
  }
  enqueue_slices(stream, plan, buffers, points, starts.current + buckets, most,
                 as<Xyzz<F>>(buffers.buckets) + (size_t{first_group} << plan.bucket_bits));
}

template <class Group>
void enqueue_fold(Stream& stream, const MsmPlan& plan, const MsmBuffers& buffers) {
  using F = FieldOf<Group>;
  Xyzz<F>* buckets = as<Xyzz<F>>(buffers.buckets);
  for (uint32_t level = plan.bucket_bits; level-- > 0;) {
    launch<kBlocks<F>>(stream, plan.groups * (plan.bucket_bits - level) << level,
                       FoldLevel<F>{buckets, plan.bucket_bits, level});
  }
  launch(stream, plan.groups * (plan.bucket_bits + 1),
         CollectPlanes<F>{buckets, plan.bucket_bits, as<Xyzz<F>>(buffers.planes)});
}

template void enqueue_pass<Group1>(Stream&, const MsmPlan&, MsmBuffers, const std::byte*, uint32_t,
                                   uint32_t, uint32_t);
template void enqueue_fold<Group1>(Stream&, const MsmPlan&, const MsmBuffers&);
template void enqueue_pass<Group2>(Stream&, const MsmPlan&, MsmBuffers, const std::byte*, uint32_t,
                                   uint32_t, uint32_t);
template void enqueue_fold<Group2>(Stream&, const MsmPlan&, const MsmBuffers&);

}  // namespace filprove::cuda
