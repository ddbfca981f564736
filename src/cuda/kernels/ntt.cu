// Block j of any level holds a polynomial modulo X^size - twiddle[j]^2, and splits into its
// remainders modulo X^(size/2) -+ twiddle[j]. That gives reversed order; the transposed network
// undoes it. A pass takes up to nine levels through shared memory, three at a time in registers.
//
// The last levels would need n / 2 twiddles. So the pass that has them first substitutes t X for X
// in each of its blocks, with t^size = twiddle[j]^2, after which every block is block 0.
#include "cuda/kernels/ntt.h"

#include <algorithm>
#include <vector>

#include "cuda/arith/fixed_factor.h"
#include "cuda/kernels/launch.h"
#include "math/digits.h"

namespace filprove::cuda {
namespace {

constexpr uint32_t kTileBits = 10;
constexpr uint32_t kTileSize = 1 << kTileBits;
constexpr uint32_t kMostLevels = 9;
static_assert(kTileSize == 8 * kBlockThreads);

// A pass does the levels whose partners differ in one of the index bits from `low` on. A tile's
// own index is (extra bits, the levels' bits, column bits), and columns are neighbours in memory.
struct Pass {
  uint32_t low;
  uint32_t levels;
  uint32_t tile_bits;
  uint32_t column_bits;
  bool substitutes;
};

uint32_t last_levels(unsigned log_size) {
  return log_size <= kMostLevels ? log_size : std::min(kMostLevels, log_size - 3);
}

// From the highest bits down. Each has at least three levels.
std::vector<Pass> passes_for(unsigned log_size) {
  const uint32_t tile_bits = std::min(kTileBits, log_size);
  const uint32_t last = last_levels(log_size);
  std::vector<Pass> passes;
  for (uint32_t top = log_size; top > last;) {
    const uint32_t levels = (top - last) / ((top - last + kMostLevels - 1) / kMostLevels);
    top -= levels;
    passes.push_back({top, levels, tile_bits, std::min(top, tile_bits - levels), false});
  }
  passes.push_back({0, last, tile_bits, 0, last < log_size});
  return passes;
}

// An element is two 16-byte halves. Mixing the index keeps eight lanes on eight different banks at
// every stride.
struct Tile {
  static FILPROVE_SHARED uint32_t place(uint32_t i) { return i ^ (i >> 3 & 7); }

  [[nodiscard]] FILPROVE_SHARED Scalar get(uint32_t i) const {
    const Quad low = quads[place(i)];
    const Quad high = quads[kTileSize + place(i)];
    return {{{low.word[0], low.word[1], low.word[2], low.word[3], high.word[0], high.word[1],
              high.word[2], high.word[3]}}};
  }
  FILPROVE_SHARED void set(uint32_t i, const Scalar& value) const {
    const Scalar::Integer& v = value.limbs;
    quads[place(i)] = {{v[0], v[1], v[2], v[3]}};
    quads[kTileSize + place(i)] = {{v[4], v[5], v[6], v[7]}};
  }

  Quad* quads;
};

FILPROVE_SHARED Scalar look_up(const SplitTable& table, uint32_t i) {
  const Scalar low = load(as<Scalar>(table.low) + (i & ((1U << table.low_bits) - 1)));
  const Scalar high = load(as<Scalar>(table.high) + (i >> table.low_bits));
  return table.additive ? low + high : low * high;
}

template <bool kToReversed>
struct RunPass {
  [[nodiscard]] FILPROVE_SHARED uint32_t steps() const { return (pass.levels + 2) / 3; }

  FILPROVE_SHARED void operator()(uint32_t phase, uint32_t block, uint32_t thread,
                                  Quad* shared) const {
    const Tile tile{shared};
    if (phase > 0 && phase <= steps()) {
      butterflies(kToReversed ? phase - 1 : steps() - phase, block, thread, tile);
      return;
    }
    // Loading and storing, a thread has every eighth part of the tile.
    const uint32_t stride = 1U << (pass.tile_bits - 3);
    const bool loading = phase == 0;
    if (loading) {
      FILPROVE_UNROLL
      for (uint32_t k = 0; k < 8; ++k) {
        tile.set(thread + (k * stride), load(values + position(block, thread + (k * stride))));
      }
    }
    const bool substitutes = pass.substitutes && loading == kToReversed;
    const SplitTable& table = substitutes ? root.powers : scale;
    const bool by_table = substitutes || (!loading && scale.low != nullptr);
    if (by_table || (loading && times != nullptr)) {
      FILPROVE_ROLLED
      for (uint32_t i = thread; i < 8 * stride; i += stride) {
        const uint32_t at = position(block, i);
        const Scalar factor =
            by_table ? look_up(table, substitutes ? exponent(at) : at) : load(times + at);
        tile.set(i, tile.get(i) * factor);
      }
    }
    if (loading) return;
    FILPROVE_UNROLL
    for (uint32_t k = 0; k < 8; ++k) {
      const uint32_t at = position(block, thread + (k * stride));
      const Scalar value = tile.get(thread + (k * stride));
      if (kToReversed && subtract_from != nullptr) {
        subtract_from[at] = load(subtract_from + at) - value;
      } else {
        values[at] = value;
      }
    }
  }

  [[nodiscard]] FILPROVE_SHARED uint32_t position(uint32_t block, uint32_t i) const {
    const uint32_t between = pass.low - pass.column_bits;
    return (block >> between << (between + pass.tile_bits)) | (i >> pass.column_bits << pass.low) |
           (block & ((1U << between) - 1)) << pass.column_bits |
           (i & ((1U << pass.column_bits) - 1));
  }

  // Of the root, in t^i for element i of a block.
  [[nodiscard]] FILPROVE_SHARED uint32_t exponent(uint32_t at) const {
    return reverse_bits(at >> pass.levels, root.log_size - pass.levels) *
           (at & ((1U << pass.levels) - 1));
  }

  // Step 0 has the pass's three highest bits; the last step may have fewer.
  FILPROVE_SHARED void butterflies(uint32_t step, uint32_t block, uint32_t thread,
                                   const Tile& tile) const {
    const uint32_t active = std::min(3U, pass.levels - (3 * step));
    const uint32_t level = pass.levels - (3 * step) - active;
    const uint32_t bit = pass.column_bits + level;
    const uint32_t first = (thread >> bit << (bit + 3)) | (thread & ((1U << bit) - 1));
    uint32_t row = position(block, first) >> pass.low;
    if (pass.substitutes) row &= (1U << pass.levels) - 1;

    std::array<Scalar, 8> x;
    FILPROVE_UNROLL
    for (uint32_t k = 0; k < 8; ++k) x[k] = tile.get(first + (k << bit));
    FILPROVE_UNROLL
    for (uint32_t turn = 0; turn < 3; ++turn) {
      const uint32_t layer = kToReversed ? 2 - turn : turn;
      if (layer >= active) continue;
      FILPROVE_UNROLL
      for (uint32_t k = 0; k < 8; ++k) {
        if ((k >> layer & 1) != 0) continue;
        const uint32_t j = ((row >> level) + k) >> (layer + 1);
        // Only the first butterflies of a layer can be in block 0, whose twiddle is 1.
        butterfly(x[k], x[k + (1 << layer)], j, k >> (layer + 1) == 0 && j == 0);
      }
    }
    FILPROVE_UNROLL
    for (uint32_t k = 0; k < 8; ++k) tile.set(first + (k << bit), x[k]);
  }

  FILPROVE_SHARED void butterfly(Scalar& low, Scalar& high, uint32_t j, bool trivial) const {
    const FixedFactor* twiddle = root.twiddles + j;
    if (kToReversed && !trivial) high = high * load(twiddle);
    const Scalar difference = low - high;
    low = low + high;
    high = difference;
    if (!kToReversed && !trivial) high = high * load(twiddle);
  }

  NttRoot root;
  Pass pass;
  Scalar* values;
  const Scalar* times;
  SplitTable scale;
  Scalar* subtract_from;
};

template <bool kToReversed>
void enqueue(Stream& stream, const RunPass<kToReversed>& kernel) {
  const uint32_t tile_bits = kernel.pass.tile_bits;
  launch_phases<kNttBlocks, 2 * kTileSize>(stream, 1U << (kernel.root.log_size - tile_bits),
                                           1U << (tile_bits - 3), kernel.steps() + 2, kernel);
}

}  // namespace

uint32_t NttRoot::twiddle_count(unsigned log_size) {
  return 1U << (std::max(last_levels(log_size), log_size - last_levels(log_size)) - 1);
}

void enqueue_to_reversed(Stream& stream, const NttRoot& root, Fr* values, const NttExtras& extras) {
  const Fr* times = extras.times;
  for (const Pass& pass : passes_for(root.log_size)) {
    const NttExtras output = pass.low == 0 ? extras : NttExtras();
    enqueue<true>(stream, {root, pass, as<Scalar>(values), as<Scalar>(times), output.scale,
                           as<Scalar>(output.subtract_from)});
    times = nullptr;
  }
}

void enqueue_from_reversed(Stream& stream, const NttRoot& root, Fr* values) {
  const std::vector<Pass> passes = passes_for(root.log_size);
  for (size_t i = passes.size(); i-- > 0;) {
    enqueue<false>(stream, {root, passes[i], as<Scalar>(values), nullptr, {}, nullptr});
  }
}

}  // namespace filprove::cuda
