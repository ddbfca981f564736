// An index has up to three digits of nine bits, and a pass over memory transforms one of them, a
// tile at a time. Between any two digits there is a twiddle factor:
// - Between neighbours it differs from point to point. This twist is an integer product, made as a
//   pass stores its results.
// - Between the highest and the lowest it is constant in a column of the middle pass, which applies
//   it on tensor cores.
// Between passes, values are only below 2r. A tile reads 75 KiB of matrices, which must stay in the
// L1 cache, so all else goes past it.
#include "cuda/kernels/ntt.h"

#include "cuda/arith/fixed_factor.h"
#include "cuda/kernels/cache_hints.h"
#include "cuda/kernels/ntt_tile.h"
#include "cuda/kernels/views.h"

namespace filprove::cuda {
namespace {

constexpr uint32_t kDigitBits = NttRoot::kDigitBits;
constexpr uint32_t kRadix = NttRoot::kRadix;
static_assert(kRadix == Tile::kPoints);
constexpr uint32_t kWarps = kNttWarps;

// A factor for each position, from a table by one digit and by another reversed.
struct Twist {
  [[nodiscard]] FILPROVE_HOST_DEVICE uint32_t index(uint32_t position) const {
    const uint32_t x = position >> low & low_mask;
    const uint32_t y = reverse_bits(position >> high, high_bits);
    return NttRoot::twist_index(transposed ? x : y, transposed ? y : x);
  }
  [[nodiscard]] FILPROVE_HOST_DEVICE FixedFactor at(uint32_t index) const {
    const Quad* first = as<Quad>(table) + FixedFactorRun::first_quad(index);
    FixedFactor factor;
    FILPROVE_UNROLL
    for (int i = 0; i < 4; ++i) {
      const Quad quad = load_once(first + (i * FixedFactorRun::kLength));
      FILPROVE_UNROLL
      for (int j = 0; j < 4; ++j) {
        (i < 2 ? factor.value : factor.quotient)[(4 * (i % 2)) + j] = quad.word[j];
      }
    }
    return factor;
  }

  const FixedFactorRun* table = nullptr;  // null for none
  uint32_t low = 0;
  uint32_t low_mask = 0;
  uint32_t high = 0;
  uint32_t high_bits = 0;
  bool transposed = false;
  bool same_in_columns = false;
};

// A factor for each column: s^e, where e is the position's reversed bits from `low` on.
struct ColumnFactor {
  const FactorMatrix* low_powers = nullptr;  // null for none
  const FactorMatrix* high_powers = nullptr;
  uint32_t low = 0;
  uint32_t bits = 0;
  bool by_lowest_digit = false;  // e is multiplied by twice that digit
};

struct Pass {
  // The index in the array of a tile's first point. Below the highest of three digits, tiles come
  // eight at a time for each value of that digit in turn, so that their twists stay in the L2
  // cache.
  [[nodiscard]] FILPROVE_HOST_DEVICE uint32_t origin(uint32_t block) const {
    const uint32_t eight = block / 8;
    const uint32_t tile = (block % 8) | (eight >> outer_bits << 3) |
                          (first_outer + (eight & ((1U << outer_bits) - 1))) << 8;
    if (low == 0) return tile << (kDigitBits + 1);
    const uint32_t first = tile << (kDigitBits + 1 - levels);
    return (first >> low << (low + levels)) | (first & ((1U << low) - 1));
  }

  Scalar* values;
  uint32_t log_size;
  uint32_t low;  // the digit's lowest bit
  uint32_t levels;
  uint32_t column_step;      // from an index in one column to the next
  uint32_t outer_bits = 0;   // those of the third digit, in a pass below it
  uint32_t first_outer = 0;  // if the pass takes only 2^outer_bits values of that digit
  uint32_t tiles = 0;
  uint32_t blocks = 0;  // on a multiprocessor
  const FactorMatrix* powers = nullptr;
  ColumnFactor before;
  Twist between;  // in a pass both ways; without a table, the factor is the frequency
  Twist after;
  bool is_last = false;  // results are reduced
  const Scalar* times = nullptr;
  Scalar* subtract_from = nullptr;
  const int8_t* codes = nullptr;  // in a first pass
  const Fr* small_values = nullptr;
};

// Into reversed order, out of it, or one after the other. kScales: there may be column factors.
// kWhole: the digit has all nine bits. The last stage and the store need no barrier between them,
// as a warp keeps to the same points.
template <bool kToReversed, bool kFromReversed, bool kScales, bool kWhole, bool kCoded = false>
struct RunPass : Pass {
  using Pair = std::array<Scalar::Integer, 2>;
  static constexpr uint32_t kLastDigit = kFromReversed ? 0 : 2;

  FILPROVE_HOST_DEVICE void operator()(const Block<kWarps * kLanes>& block) const {
    Tile& tile = *as<Tile>(block.shared);
    const uint32_t first = origin(block.index);
    each_warp<kWarps, 8>([&](uint32_t warp) {
      Stage<kToReversed ? 0 : 2> part(warp);
      load_values(first, part);
      if (kScales && (kWhole || before.low_powers != nullptr)) scale_columns(first, part);
      part.template transform<kToReversed>(powers, active());
      part.write(tile);
    });
    sync_warps();
    each_warp<kWarps, 8>([&](uint32_t warp) { stage<1, kToReversed>(warp, tile); });
    sync_warps();
    if constexpr (kToReversed && kFromReversed) {
      each_warp<kWarps, 8>([&](uint32_t warp) {
        stage<2, true>(warp, tile);
        scale_coefficients(first, warp, tile);
      });
      each_warp<kWarps, 8>([&](uint32_t warp) { stage<2, false>(warp, tile); });
      sync_warps();
      each_warp<kWarps, 8>([&](uint32_t warp) { stage<1, false>(warp, tile); });
      sync_warps();
    }
    each_warp<kWarps, 8>([&](uint32_t warp) { stage<kLastDigit, !kFromReversed>(warp, tile); });
    each_warp<kWarps, 8>([&](uint32_t warp) { store(first, warp, tile); });
  }

  [[nodiscard]] FILPROVE_HOST_DEVICE uint32_t active() const {
    return kWhole ? kDigitBits : levels;
  }
  // From the tile's origin, in the first column.
  [[nodiscard]] FILPROVE_HOST_DEVICE uint32_t offset(uint32_t point) const {
    const uint32_t idle = kDigitBits - active();
    return (point >> idle << low) + ((point & ((1U << idle) - 1)) * 2 * column_step);
  }

  // A transform of fewer points than a tile fills it with copies, of which one is stored.
  [[nodiscard]] FILPROVE_HOST_DEVICE bool is_repeat(uint32_t point) const {
    return column_step == 0 && point % (kRadix >> levels) != 0;
  }

  // A pass both ways reads its points in negated order, which inverts its first transform without
  // a second set of matrices in the L1 cache.
  template <class Part>
  FILPROVE_HOST_DEVICE void load_values(uint32_t first, Part& part) const {
    const auto place = [&](uint32_t lane, uint32_t slot) {
      uint32_t at = offset(part.first_point(lane)) + offset(slot * Part::kSlotStep);
      if (kToReversed && kFromReversed) at = (0 - at) & ((1U << active()) - 1);
      return at + first + (lane % 2 * column_step);
    };
    const auto from_vector = [&](uint32_t lane, uint32_t slot) {
      return load_once(as<const Quad>(values) + ((2 * place(lane, slot)) + (lane / 2 % 2)));
    };
    if (!kCoded) return part.fill(from_vector);
    PerLane<std::array<int8_t, 8>> own;
    each_lane([&](uint32_t lane) {
      FILPROVE_UNROLL
      for (uint32_t slot = 0; slot < 8; ++slot) own[lane][slot] = codes[place(lane, slot)];
    });
    part.fill([&](uint32_t lane, uint32_t slot) {
      const int8_t code = own[lane][slot];
      if (code == kInVector) return from_vector(lane, slot);
      return load_kept(as<Quad>(small_values + static_cast<uint8_t>(code)) + (lane / 2 % 2));
    });
  }

  template <uint32_t kDigit, bool kDown>
  FILPROVE_HOST_DEVICE void stage(uint32_t warp, Tile& tile) const {
    Stage<kDigit> part(warp);
    part.read(tile);
    part.template transform<kDown>(powers, active());
    part.write(tile);
  }

  template <class Part>
  FILPROVE_HOST_DEVICE void scale_columns(uint32_t first, Part& part) const {
    std::array<uint32_t, 2> exponents;
    FILPROVE_UNROLL
    for (uint32_t column = 0; column < 2; ++column) {
      const uint32_t at = first + (column * column_step);
      exponents[column] = reverse_bits(at >> before.low, before.bits) *
                          (before.by_lowest_digit ? 2 * (at % kRadix) : 1);
    }
    part.scale_columns(before.low_powers, {exponents[0] % kRadix, exponents[1] % kRadix});
    if (before.high_powers == nullptr) return;
    part.scale_columns(before.high_powers, {exponents[0] / kRadix, exponents[1] / kRadix});
  }

  // A point's two scalars, in one lane.
  static FILPROVE_HOST_DEVICE Pair gather(Tile& tile, uint32_t point) {
    std::array<std::array<Quarter, 4>, 2> quarters;
    FILPROVE_UNROLL
    for (uint32_t t = 0; t < 4; ++t) {
      const QuarterPair pair = tile.get(point, 0, t);
      quarters[0][t] = pair[0];
      quarters[1][t] = pair[1];
    }
    return {join(quarters[0]), join(quarters[1])};
  }

  [[nodiscard]] FILPROVE_HOST_DEVICE Pair twisted(Tile& tile, uint32_t point, uint32_t at,
                                                  const Twist& twist) const {
    const FixedFactor left = twist.at(twist.index(at));
    const FixedFactor right =
        twist.same_in_columns ? left : twist.at(twist.index(at + column_step));
    const Pair x = gather(tile, point);
    return {left.times(x[0]), right.times(x[1])};
  }

  // Runs body(point) with a lane for each of the points that the warp has in a stage.
  template <class Part, class Body>
  static FILPROVE_HOST_DEVICE void each_point(uint32_t warp, const Body& body) {
    sync_lanes();
    FILPROVE_ROLLED
    for (uint32_t row = 0; row < 8; row += 4) {
      each_lane([&](uint32_t lane) {
        body((warp * Part::kWarpStep) + ((row + (lane / 8)) * Part::kRowStep) +
             (lane % 8 * Part::kSlotStep));
      });
    }
    sync_lanes();
  }

  FILPROVE_HOST_DEVICE void scale_coefficients(uint32_t first, uint32_t warp, Tile& tile) const {
    each_point<Stage<2>>(warp, [&](uint32_t point) {
      const uint32_t at = first + offset(point);
      Pair x;
      if (between.table != nullptr) {
        x = twisted(tile, point, at, between);
      } else {
        x = gather(tile, point);
        x = {times_small(x[0], reverse_bits(at, log_size)),
             times_small(x[1], reverse_bits(at + column_step, log_size))};
      }
      FILPROVE_UNROLL
      for (int t = 0; t < 4; ++t) {
        tile.set(point, 0, t,
                 {{{{x[0][2 * t], x[0][(2 * t) + 1], 0}}, {{x[1][2 * t], x[1][(2 * t) + 1], 0}}}});
      }
    });
  }

  // A lane finishes a point. The results go through the tile once more, so that four lanes store
  // its 64 bytes at once, and a warp eight neighbouring points.
  FILPROVE_HOST_DEVICE void store(uint32_t first, uint32_t warp, Tile& tile) const {
    using Part = Stage<kLastDigit>;
    each_point<Part>(warp, [&](uint32_t point) {
      const uint32_t at = first + offset(point);
      Pair x = after.table != nullptr ? twisted(tile, point, at, after) : gather(tile, point);
      if (is_last) x = {finish(x[0], at), finish(x[1], at + column_step)};
      FILPROVE_UNROLL
      for (int t = 0; t < 4; ++t) {
        const Scalar::Integer& value = x[t / 2];
        const int i = 4 * (t % 2);
        tile.quad(point, 0, t) = {{value[i], value[i + 1], value[i + 2], value[i + 3]}};
      }
    });
    each_lane([&](uint32_t lane) {
      const uint32_t t = lane % 4;
      Quad* const out = as<Quad>(subtract_from != nullptr ? subtract_from : values);
      const uint32_t start = (warp * Part::kWarpStep) + (lane / 4);
      const uint32_t at = (2 * (first + offset(start) + (t / 2 * column_step))) + (t % 2);
      FILPROVE_UNROLL
      for (uint32_t i = 0; i < 8; ++i) {
        const uint32_t step = i * Part::kRowStep * Part::kSlotStep;
        if (!kWhole && is_repeat(start + step)) continue;
        store_once(out + (at + (2 * offset(step))), load(&tile.quad(start, step, t)));
      }
    });
  }

  [[nodiscard]] FILPROVE_HOST_DEVICE Scalar::Integer finish(const Scalar::Integer& loose,
                                                            uint32_t at) const {
    Scalar value = Scalar::below_modulus(loose);
    if (kFromReversed && times != nullptr) value = value * load(times + at);
    if (!kFromReversed && subtract_from != nullptr) value = load(subtract_from + at) - value;
    return value.limbs;
  }
};

template <bool kToReversed, bool kFromReversed>
void enqueue(Stream& stream, const Pass& pass) {
  const auto start = [&](const auto& kernel) {
    launch_blocks<kNttBlocks, kWarps * kLanes>(stream, pass.tiles, sizeof(Tile), kernel,
                                               pass.blocks);
  };
  if constexpr (kToReversed) {
    if (pass.codes != nullptr && pass.levels == kDigitBits && !kFromReversed &&
        pass.before.low_powers == nullptr) {
      return start(RunPass<true, false, false, true, true>{pass});
    }
    if (pass.codes != nullptr) return start(RunPass<true, kFromReversed, true, false, true>{pass});
  }
  if (pass.levels < kDigitBits) {
    start(RunPass<kToReversed, kFromReversed, kToReversed, false>{pass});
  } else if (pass.before.low_powers != nullptr) {
    start(RunPass<kToReversed, kFromReversed, true, true>{pass});
  } else {
    start(RunPass<kToReversed, kFromReversed, false, true>{pass});
  }
}

uint32_t highest_digit(const NttRoot& root) { return (root.log_size - 1) / kDigitBits; }

// Between `digit` and the one above.
Twist twist_above(const NttRoot& root, uint32_t digit) {
  const uint32_t low = digit * kDigitBits;
  return {root.twists, low, kRadix - 1, low + kDigitBits, root.digit_bits(1), false, digit > 0};
}

Pass pass_of(const NttRoot& root, uint32_t digit, Fr* values) {
  Pass pass{as<Scalar>(values), root.log_size, digit * kDigitBits, root.digit_bits(digit), 1};
  // The lowest digit's columns are whole runs of points. A lone run fills all columns alike.
  if (digit == 0) pass.column_step = highest_digit(root) > 0 ? kRadix : 0;
  if (digit < 2) pass.outer_bits = root.digit_bits(2);
  if (digit == 1 && highest_digit(root) == 2) {
    pass.before = {root.low_powers, root.high_powers, 2 * kDigitBits, root.digit_bits(2), true};
  }
  pass.tiles = std::max(1U, 1U << root.log_size >> (kDigitBits + 1));
  pass.blocks = root.blocks;
  pass.powers = root.tile_powers;
  return pass;
}

// The part of s^k that depends on the higher digits. The rest is in root.coset.
ColumnFactor coset_columns(const NttRoot& root) {
  return {root.low_powers, root.high_powers, kDigitBits, root.log_size - root.digit_bits(0)};
}

Twist coset_points(const NttRoot& root) {
  return {root.coset, 0, 0, 0, root.digit_bits(0), true, true};
}

// Into reversed order, for any digit but the lowest.
Pass pass_down(const NttRoot& root, uint32_t digit, Fr* values) {
  Pass pass = pass_of(root, digit, values);
  pass.after = twist_above(root, digit - 1);
  // A square table is symmetric, and is then read along its rows.
  pass.after.transposed = pass.after.high_bits == kDigitBits;
  return pass;
}

// From reversed order.
Pass pass_up(const NttRoot& root, uint32_t digit, Fr* values, const Fr* times = nullptr) {
  Pass pass = pass_of(root, digit, values);
  pass.is_last = digit == highest_digit(root);
  if (!pass.is_last) pass.after = twist_above(root, digit);
  pass.times = as<Scalar>(times);
  return pass;
}

// Interpolates, scales the coefficients and evaluates again.
void enqueue_there_and_back(
    Stream& stream, const NttDomain& domain, Fr* values, const ColumnFactor& by_column,
    const Twist& by_point, const Fr* times, const int8_t* codes = nullptr,
    const std::function<void()>& pause = [] {}) {
  const uint32_t highest = highest_digit(domain.forward);
  const uint32_t outer_bits = domain.forward.digit_bits(2);
  const uint32_t slice_bits = std::min(domain.slice_bits, outer_bits);
  Pass innermost = pass_up(domain.forward, 0, values, times);
  innermost.before = by_column;
  innermost.between = by_point;

  const auto inwards = [&](uint32_t digit, Pass pass) {
    pass.codes = digit == highest ? codes : nullptr;
    pass.small_values = domain.small_values;
    return pass;
  };

  if (highest == 2) {
    enqueue<true, false>(stream, inwards(2, pass_down(domain.inverse, 2, values)));
    pause();
  }
  for (uint32_t first = 0; first < 1U << outer_bits; first += 1U << slice_bits) {
    const auto sliced = [&](Pass pass) {
      pass.outer_bits = slice_bits;
      pass.first_outer = first;
      pass.tiles >>= outer_bits - slice_bits;
      return pass;
    };
    if (highest > 0)
      enqueue<true, false>(stream, sliced(inwards(1, pass_down(domain.inverse, 1, values))));
    enqueue<true, true>(stream, sliced(inwards(0, innermost)));
    if (highest > 0)
      enqueue<false, true>(stream, sliced(pass_up(domain.forward, 1, values, times)));
  }
  if (highest < 2) return;
  pause();
  enqueue<false, true>(stream, pass_up(domain.forward, 2, values, times));
}

}  // namespace

void enqueue_to_reversed(Stream& stream, const NttRoot& root, Fr* values, const NttExtras& extras) {
  for (uint32_t digit = highest_digit(root); digit > 0; --digit) {
    enqueue<true, false>(stream, pass_down(root, digit, values));
  }
  Pass pass = pass_of(root, 0, values);
  if (extras.coset) {
    pass.before = coset_columns(root);
    pass.after = coset_points(root);
  }
  pass.is_last = true;
  pass.subtract_from = as<Scalar>(extras.subtract_from);
  enqueue<true, false>(stream, pass);
}

void enqueue_from_reversed(Stream& stream, const NttRoot& root, Fr* values) {
  for (uint32_t digit = 0; digit <= highest_digit(root); ++digit) {
    enqueue<false, true>(stream, pass_up(root, digit, values));
  }
}

void enqueue_onto_coset(Stream& stream, const NttDomain& domain, Fr* values, const Fr* times) {
  enqueue_there_and_back(stream, domain, values, coset_columns(domain.forward),
                         coset_points(domain.forward), times);
}

void enqueue_derivative(Stream& stream, const NttDomain& domain, Fr* values, const int8_t* codes,
                        const std::function<void()>& pause) {
  // A middle pass takes the constant along with its own factors.
  NttDomain scaled = domain;
  scaled.inverse.low_powers = domain.unit_powers;
  const ColumnFactor constant{highest_digit(domain.inverse) < 2 ? domain.unit_powers : nullptr};
  enqueue_there_and_back(stream, scaled, values, constant, {}, nullptr, codes, pause);
}

}  // namespace filprove::cuda
