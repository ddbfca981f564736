// A round of batched affine additions: neighbours in each bucket's run of entries become one point.
#pragma once

#include <bit>

#include "cuda/arith/point.h"
#include "cuda/kernels/buckets.h"
#include "cuda/kernels/launch.h"

namespace filprove::cuda {

inline constexpr uint32_t kNone = ~0U;

// The coordinates of affine points, in tiles of kWidth points that are interleaved by 16 bytes. A
// key's tiles are single points. Coordinate 0 is x, and 1 is y.
template <class F, uint32_t kWidth>
struct Tiles {
  static constexpr uint32_t kQuads = sizeof(F) / sizeof(Quad);
  using Quads = std::array<Quad, kQuads>;

  static FILPROVE_SHARED size_t place(uint32_t index, uint32_t coordinate) {
    const uint32_t within = index % kWidth;
    return (size_t{index - within} * 2 * kQuads) + within + (size_t{coordinate} * kQuads * kWidth);
  }
  static FILPROVE_SHARED F get(const Quad* quads, uint32_t index, uint32_t coordinate) {
    Quads value;
    FILPROVE_UNROLL
    for (size_t i = 0; i < kQuads; ++i)
      value[i] = load(quads + place(index, coordinate) + (i * kWidth));
    return std::bit_cast<F>(value);
  }
  static FILPROVE_SHARED void set(Quad* quads, uint32_t index, uint32_t coordinate,
                                  const F& value) {
    const auto parts = std::bit_cast<Quads>(value);
    FILPROVE_UNROLL
    for (size_t i = 0; i < kQuads; ++i) quads[place(index, coordinate) + (i * kWidth)] = parts[i];
  }
};

// A round's results. A warp writes them, and reads their x alone, in whole lines.
template <class F>
using RoundTiles = Tiles<F, 32>;

// The points of a key or of a round, by reference.
template <class F>
struct PointView {
  // One coordinate of both points, without their signs.
  [[nodiscard]] FILPROVE_SHARED std::array<F, 2> get(Pair pair, uint32_t coordinate) const {
    if (of_round)
      return {RoundTiles<F>::get(quads, pair.first, coordinate),
              RoundTiles<F>::get(quads, pair.second, coordinate)};
    return {Tiles<F, 1>::get(quads, pair.first & ~kNegated, coordinate),
            Tiles<F, 1>::get(quads, pair.second & ~kNegated, coordinate)};
  }
  static FILPROVE_SHARED F with_sign(F y, uint32_t reference) {
    if ((reference & kNegated) != 0) y = reflected(y);
    return y;
  }
  FILPROVE_SHARED AffinePoint<F> operator[](uint32_t reference) const {
    const Pair twice{reference, reference};
    return {get(twice, 0)[0], with_sign(get(twice, 1)[0], reference)};
  }

  const Quad* quads;
  bool of_round;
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

// Adds pairs in batches that share an inversion (Montgomery's trick): 5 products and a square for
// each. The running products wait where the results will go.
//
// A step is a pair for each thread of a block; threads past the end repeat the last pair. Blocks
// come in waves that fill the device. A multiprocessor favours some blocks over others, so each
// wave takes only half of the steps that are left, and the short ones at the end even things out.
template <class F>
struct AddPairs {
  FILPROVE_SHARED void operator()(uint32_t thread) const {
    const uint32_t block = thread / kBlockThreads;
    const uint32_t wave = block / wave_blocks;
    const uint32_t all = (*count + kBlockThreads - 1) / kBlockThreads;
    const uint64_t share = (all >> wave) - (wave + 1 < waves ? all >> (wave + 1) : 0);
    const auto start = [&](uint32_t place) {
      return all - (all >> wave) + static_cast<uint32_t>(share * place / wave_blocks);
    };
    const uint32_t end = start((block % wave_blocks) + 1);
    uint32_t step = start(block % wave_blocks);

    // The way up is bound by memory and the way down by arithmetic. The first blocks start with
    // batches of different lengths, so that both are always in use.
    constexpr uint32_t kWorthSplitting = 96;
    uint32_t length = batch;
    if (wave == 0 && end - step >= kWorthSplitting) {
      length = 1 + (std::min(batch, end - step) * (block * 0x9e3779b1U >> 24) / 256);
    }
    FILPROVE_ROLLED
    for (; step < end; step += length, length = batch) {
      length = std::min(length, end - step);
      const uint32_t first = (step * kBlockThreads) + (thread % kBlockThreads);
      const uint32_t last = first + ((length - 1) * kBlockThreads);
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
    std::array<F, 2> x = points.get(pairs[std::min(first, top)], 0);
    Pair next = pairs[std::min(first + kBlockThreads, top)];
    FILPROVE_ROLLED
    for (uint32_t slot = first; slot <= last; slot += kBlockThreads) {
      const bool joins = joins_batch(x[0], x[1]);
      const F run = x[1] - x[0];
      x = points.get(next, 0);
      next = pairs[std::min(slot + (2 * kBlockThreads), top)];
      RoundTiles<F>::set(out, slot, 0, product);
      if (joins) product = loose_product(product, run);
    }
    return product;
  }

  FILPROVE_SHARED void add_downwards(uint32_t first, uint32_t last, F inverse) const {
    Pair next = pairs[std::min(last, *count - 1)];
    uint32_t lowest_left = kNone;
    uint32_t highest_left = 0;
    FILPROVE_ROLLED
    for (uint32_t above = last + kBlockThreads; above > first; above -= kBlockThreads) {
      keep_in_step();
      const uint32_t slot = above - kBlockThreads;
      const Pair pair = next;
      const auto [x1, x2] = points.get(pair, 0);
      auto [y1, y2] = points.get(pair, 1);
      const F before = RoundTiles<F>::get(out, slot, 0);
      if (slot > first) next = pairs[slot - kBlockThreads];
      y1 = points.with_sign(y1, pair.first);
      const F rise = points.with_sign(y2, pair.second) - y1;
      if (joins_batch(x1, x2)) {
        const F over_run = loose_product(inverse, before);
        inverse = loose_product(inverse, x2 - x1);
        const F slope = loose_product(rise, over_run);
        const F x3 = slope.square() - x1 - x2;
        RoundTiles<F>::set(out, slot, 0, x3);
        y1 = tightened(loose_product(slope, x1 - x3)) - y1;
      } else {
        RoundTiles<F>::set(out, slot, 0, x1);
        if (pair.first != pair.second) highest_left = std::max(highest_left, lowest_left = slot);
      }
      RoundTiles<F>::set(out, slot, 1, y1);
    }
    // Outside the loop above, to which a call would cost registers.
    FILPROVE_ROLLED
    for (uint32_t slot = lowest_left; slot <= highest_left; slot += kBlockThreads) {
      const Pair pair = pairs[std::min(slot, *count - 1)];
      const auto [x1, x2] = points.get(pair, 0);
      if (pair.first == pair.second || joins_batch(x1, x2)) continue;
      const AffinePoint<F> sum = add_alone(points, pair);
      RoundTiles<F>::set(out, slot, 0, sum.x);
      RoundTiles<F>::set(out, slot, 1, sum.y);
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
  Quad* out;
  uint32_t wave_blocks;
  uint32_t waves;
  uint32_t batch;
};

}  // namespace filprove::cuda
