// A round of batched affine additions: neighbours in each bucket's run of entries become one point.
#pragma once

#include <bit>

#include "cuda/arith/point.h"
#include "cuda/kernels/buckets.h"
#include "cuda/kernels/launch.h"

namespace filprove::cuda {

inline constexpr uint32_t kNone = ~0U;
#ifndef SYNC
#define SYNC 1
#endif
#ifndef TILE_BITS
#define TILE_BITS 5
#endif

// Affine points, by reference. They lie in tiles of 2^tile_bits points, interleaved by 16 bytes. A
// key's tiles are single points. A round's results have tiles as wide as a warp, which can then
// write them, and read their x alone, in whole lines.
template <class F>
struct PointView {
  static constexpr uint32_t kQuads = sizeof(F) / sizeof(Quad);
  using Quads = std::array<Quad, kQuads>;

  // Coordinate 0 is x, and 1 is y.
  [[nodiscard]] FILPROVE_SHARED size_t place(uint32_t reference, uint32_t coordinate) const {
    const uint32_t index = reference & ~kNegated;
    const uint32_t within = index & ((1U << tile_bits) - 1);
    return (size_t{index - within} * (2 * kQuads)) + within + (coordinate * kQuads << tile_bits);
  }
  [[nodiscard]] FILPROVE_SHARED F get(uint32_t reference, uint32_t coordinate) const {
    const Quad* first = quads + place(reference, coordinate);
    Quads value;
    FILPROVE_UNROLL
    for (uint32_t i = 0; i < kQuads; ++i) value[i] = load(first + (i << tile_bits));
    return std::bit_cast<F>(value);
  }
  static FILPROVE_SHARED F with_sign(F y, uint32_t reference) {
    if ((reference & kNegated) != 0) y = reflected(y);
    return y;
  }
  FILPROVE_SHARED AffinePoint<F> operator[](uint32_t reference) const {
    return {get(reference, 0), with_sign(get(reference, 1), reference)};
  }

  const Quad* quads;
  uint32_t tile_bits;
};

template <class F>
struct RoundResults {
  [[nodiscard]] FILPROVE_SHARED PointView<F> view() const { return {quads, TILE_BITS}; }
  FILPROVE_SHARED void set(uint32_t slot, uint32_t coordinate, const F& value) const {
    Quad* first = quads + view().place(slot, coordinate);
    const auto parts = std::bit_cast<typename PointView<F>::Quads>(value);
    FILPROVE_UNROLL
    for (uint32_t i = 0; i < parts.size(); ++i) first[i << TILE_BITS] = parts[i];
  }

  Quad* quads;
};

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

// For each entry after the round, its key and the two entries that make it; an entry without a
// partner stands twice. A thread looks at two entries, of which usually one starts a pair.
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
      pairs[slot] = {reference(entry), reference(std::min(entry + 1, starts[key + 1] - 1))};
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
    // A block's threads take equally many steps, and those past the end repeat the last pair.
    const uint32_t steps = (*count + threads - 1 - (thread - (thread % kBlockThreads))) / threads;
    // The way up is bound by memory and the way down by arithmetic. Blocks start with batches of
    // different lengths, so that both are always in use.
    constexpr uint32_t kWorthSplitting = 96;
    const uint32_t fraction = (thread / kBlockThreads * 0x9e3779b1U) >> 24;
    uint32_t length =
        steps < kWorthSplitting ? batch : 1 + (std::min(batch, steps) * fraction / 256);
    FILPROVE_ROLLED
    for (uint32_t done = 0; done < steps; done += length, length = batch) {
      length = std::min(length, steps - done);
      const uint32_t first = thread + (done * threads);
      const uint32_t last = first + ((length - 1) * threads);
      add_downwards(first, last, multiply_upwards(first, last).inverse());
    }
  }

  // True only if the chord through two points is defined, and for nearly all such pairs.
  static FILPROVE_SHARED bool joins_batch(const F& x1, const F& x2) {
    return fingerprint(x1) != 0 && fingerprint(x2) != 0 && fingerprint(x1) != fingerprint(x2);
  }

  // Each step's loads are started a step ahead, to arrive during the product.
  [[nodiscard]] FILPROVE_SHARED F multiply_upwards(uint32_t first, uint32_t last) const {
    F product = F::one();
    const uint32_t top = std::min(last, *count - 1);
    Pair next = pairs[std::min(first, top)];
    F x1 = points.get(next.first, 0);
    F x2 = points.get(next.second, 0);
    next = pairs[std::min(first + threads, top)];
    FILPROVE_ROLLED
    for (uint32_t slot = first; slot <= last; slot += threads) {
      const bool joins = joins_batch(x1, x2);
      const F run = x2 - x1;
      x1 = points.get(next.first, 0);
      x2 = points.get(next.second, 0);
      next = pairs[std::min(slot + (2 * threads), top)];
      out.set(slot, 0, product);
      if (joins) product = loose_product(product, run);
    }
    return product;
  }

  FILPROVE_SHARED void add_downwards(uint32_t first, uint32_t last, F inverse) const {
    Pair next = pairs[std::min(last, *count - 1)];
    FILPROVE_ROLLED
    for (uint32_t above = last + threads; above > first; above -= threads) {
      if (SYNC) keep_in_step();
      const uint32_t slot = above - threads;
      const Pair pair = next;
      const F x1 = points.get(pair.first, 0);
      const F x2 = points.get(pair.second, 0);
      const F before = out.view().get(slot, 0);
      F y1 = points.get(pair.first, 1);
      const F y2 = points.get(pair.second, 1);
      if (slot > first) next = pairs[slot - threads];
      y1 = points.with_sign(y1, pair.first);
      const F rise = points.with_sign(y2, pair.second) - y1;
      AffinePoint<F> sum{x1, y1};
      if (joins_batch(x1, x2)) {
        const F over_run = loose_product(inverse, before);
        inverse = loose_product(inverse, x2 - x1);
        const F slope = loose_product(rise, over_run);
        sum.x = slope.square() - x1 - x2;
        sum.y = tightened(loose_product(slope, x1 - sum.x)) - y1;
      } else if (pair.first != pair.second) {
        sum = add_alone(points, pair);
      }
      out.set(slot, 0, sum.x);
      out.set(slot, 1, sum.y);
    }
  }

  // Mostly for equal or opposite points, and the identity.
  static FILPROVE_SHARED_CALL AffinePoint<F> add_alone(PointView<F> view, Pair pair) {
    const AffinePoint<F> a = view[pair.first];
    const AffinePoint<F> b = view[pair.second];
    if (a.is_identity() || b.is_identity()) return a.is_identity() ? b : a;
    F run = b.x - a.x;
    F rise = b.y - a.y;
    if (run.is_zero()) {
      if (!rise.is_zero()) return {};
      const F xx = a.x.square();
      run = a.y + a.y;
      rise = xx + xx + xx;
    }
    const F slope = rise * run.inverse();
    const F x = slope.square() - a.x - b.x;
    return {x, slope * (a.x - x) - a.y};
  }

  PointView<F> points;
  const Pair* pairs;
  const uint32_t* count;
  RoundResults<F> out;
  uint32_t threads;
  uint32_t batch;
};

}  // namespace filprove::cuda
