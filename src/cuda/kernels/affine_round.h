// A round of batched affine additions: neighbours in each bucket's run of entries become one point.
#pragma once

#include "cuda/arith/point.h"
#include "cuda/kernels/buckets.h"
#include "cuda/kernels/launch.h"

namespace filprove::cuda {

inline constexpr uint32_t kNone = ~0U;
#ifndef PREFETCH
#define PREFETCH 1
#endif

// Affine points, by reference. A key's points have x and y side by side. A round's results keep
// them apart, because the next round first reads x alone.
template <class F>
struct PointView {
  [[nodiscard]] FILPROVE_SHARED size_t index(uint32_t reference) const {
    return size_t{reference & ~kNegated} * stride;
  }
  [[nodiscard]] FILPROVE_SHARED F x(uint32_t reference) const { return load(xs + index(reference)); }
  [[nodiscard]] FILPROVE_SHARED F y(uint32_t reference) const {
    const F stored = load(ys + index(reference));
    return (reference & kNegated) != 0 ? -stored : stored;
  }
  FILPROVE_SHARED AffinePoint<F> operator[](uint32_t reference) const {
    return {x(reference), y(reference)};
  }

  const F* xs;
  const F* ys;
  uint32_t stride;
};

// Starts to bring a coordinate into the L2 cache.
template <class F>
FILPROVE_SHARED void prefetch([[maybe_unused]] const F* coordinate) {
#if defined(__CUDA_ARCH__) && PREFETCH
  FILPROVE_UNROLL
  for (size_t offset = 0; offset < sizeof(F); offset += 32) {
    asm volatile("prefetch.global.L2 [%0];" ::"l"(reinterpret_cast<const char*>(coordinate) + offset));
  }
#endif
}

// starts[b] is the first sorted entry of bucket b; starts[buckets] counts the entries in use.
struct FindStarts {
  FILPROVE_SHARED void operator()(uint32_t bucket) const {
    starts[bucket] = partition_point(entries, [&](uint32_t i) { return keys[i] < bucket; });
  }

  const uint32_t* keys;
  uint32_t entries;
  uint32_t* starts;
};

// How many entries each bucket has after the round.
struct HalveCounts {
  FILPROVE_SHARED void operator()(uint32_t bucket) const {
    counts[bucket] = bucket < buckets ? (starts[bucket + 1] - starts[bucket] + 1) / 2 : 0;
  }

  const uint32_t* starts;
  uint32_t buckets;
  uint32_t* counts;
};

// For each entry after the round, its key and the one or two entries that make it. A thread looks
// at two entries, of which usually one starts a pair.
struct ListPairs {
  FILPROVE_SHARED void operator()(uint32_t thread) const {
    const uint32_t entries = starts[buckets];
    FILPROVE_UNROLL
    for (uint32_t half = 0; half < 2; ++half) {
      const uint32_t entry = (2 * thread) + half;
      if (entry >= entries) return;
      const uint32_t key = keys[entry];
      const uint32_t place = entry - starts[key];
      if (place % 2 != 0) continue;
      const uint32_t slot = next_starts[key] + (place / 2);
      next_keys[slot] = key;
      pairs[slot] = {reference(entry), entry + 1 < starts[key + 1] ? reference(entry + 1) : kNone};
    }
  }
  [[nodiscard]] FILPROVE_SHARED uint32_t reference(uint32_t entry) const {
    return references != nullptr ? references[entry] : entry;
  }

  const uint32_t* keys;
  const uint32_t* references;  // null when entry i is point i
  const uint32_t* starts;
  const uint32_t* next_starts;
  uint32_t buckets;
  uint32_t* next_keys;
  Pair* pairs;
};

// Thread t adds the pairs t, t + threads, ... in batches that share an inversion (Montgomery's
// trick): 5 products and a square for each. The running products wait where the results will go.
template <class F>
struct AddPairs {
  FILPROVE_SHARED void operator()(uint32_t thread) const {
    const uint32_t steps = (*count + threads - 1 - thread) / threads;
    // The way up is bound by memory and the way down by arithmetic. Warps start with batches of
    // different lengths, so that both are always in use.
    constexpr uint32_t kWorthSplitting = 96;
    const uint32_t fraction = (thread / 32 * 0x9e3779b1U) >> 24;
    uint32_t length = steps < kWorthSplitting ? batch : 1 + (std::min(batch, steps) * fraction / 256);
    FILPROVE_ROLLED
    for (uint32_t done = 0; done < steps; done += length, length = batch) {
      length = std::min(length, steps - done);
      const uint32_t first = thread + (done * threads);
      const uint32_t last = first + ((length - 1) * threads);
      add_downwards(first, last, multiply_upwards(first, last).inverse());
    }
  }

  // Whether the chord through two points is defined, and so joins the batch.
  static FILPROVE_SHARED bool has_chord(const F& x1, const F& x2, const F& run) {
    return !(x1.is_zero() || x2.is_zero() || run.is_zero());
  }

  [[nodiscard]] FILPROVE_SHARED F multiply_upwards(uint32_t first, uint32_t last) const {
    F product = F::one();
    Pair next = pairs[first];
    FILPROVE_ROLLED
    for (uint32_t slot = first; slot <= last; slot += threads) {
      const Pair pair = next;
      next = pairs[std::min(slot + threads, last)];
      if (pair.second == kNone) continue;
      const F x1 = points.x(pair.first);
      const F x2 = points.x(pair.second);
      const F run = x2 - x1;
      if (!has_chord(x1, x2, run)) continue;
      if (next.second != kNone) {
        prefetch(points.xs + points.index(next.first));
        prefetch(points.xs + points.index(next.second));
      }
      out_x[slot] = product;
      product = product * run;
    }
    return product;
  }

  FILPROVE_SHARED void add_downwards(uint32_t first, uint32_t last, F inverse) const {
    Pair next = pairs[last];
    FILPROVE_ROLLED
    for (uint32_t above = last + threads; above > first; above -= threads) {
      const uint32_t slot = above - threads;
      const uint32_t next_slot = slot > first ? slot - threads : slot;
      const Pair pair = next;
      next = pairs[next_slot];
      const F x1 = points.x(pair.first);
      AffinePoint<F> sum{x1, points.y(pair.first)};
      if (pair.second != kNone) {
        const F x2 = points.x(pair.second);
        const F run = x2 - x1;
        const F rise = points.y(pair.second) - sum.y;
        const F before = load(out_x + slot);
        if (has_chord(x1, x2, run)) {
          const F both_x = x1 + x2;
          const F over_run = inverse * before;
          inverse = inverse * run;
          prefetch_pair(next, next_slot);
          const F slope = rise * over_run;
          sum.x = slope.square() - both_x;
          sum.y = slope * (x1 - sum.x) - sum.y;
        } else {
          sum = add_alone(points, pair);
        }
      }
      out_x[slot] = sum.x;
      out_y[slot] = sum.y;
    }
  }

  FILPROVE_SHARED void prefetch_pair(Pair pair, uint32_t slot) const {
    const size_t first = points.index(pair.first);
    const size_t second = pair.second == kNone ? first : points.index(pair.second);
    prefetch(points.xs + first);
    prefetch(points.ys + first);
    prefetch(points.xs + second);
    prefetch(points.ys + second);
    prefetch(out_x + slot);
  }

  // For equal or opposite points, and the identity.
  static FILPROVE_SHARED_CALL AffinePoint<F> add_alone(PointView<F> view, Pair pair) {
    const AffinePoint<F> a = view[pair.first];
    const AffinePoint<F> b = view[pair.second];
    if (a.is_identity() || b.is_identity()) return a.is_identity() ? b : a;
    if (!(a.y - b.y).is_zero()) return {};
    const F xx = a.x.square();
    const F slope = (xx + xx + xx) * (a.y + a.y).inverse();
    const F x = slope.square() - a.x - a.x;
    return {x, slope * (a.x - x) - a.y};
  }

  PointView<F> points;
  const Pair* pairs;
  const uint32_t* count;
  F* out_x;
  F* out_y;
  uint32_t threads;
  uint32_t batch;
};

}  // namespace filprove::cuda
