// A transform of up to 512 points on two columns at once, in a block's shared memory.
//
// A point's number has three octal digits, and each is transformed in one stage of radix 8. Between
// any two digits there is a twiddle factor. A warp holds one digit in registers and one across its
// lanes, and has a fixed value of the third. The roles rotate from stage to stage, so that each
// pair meets once while the remaining digit lies across the lanes. That digit and the column then
// make sixteen scalars with the same factor, which is what tensor cores need.
#pragma once

#include "cuda/kernels/factor_matrix.h"
#include "math/digits.h"

namespace filprove::cuda {

// One quarter of a point in both columns.
using QuarterPair = std::array<Quarter, 2>;

// Shared memory. The exclusive ors keep lanes on different banks whichever digit lies across them.
class Tile {
 public:
  static constexpr uint32_t kPoints = 512;

  // Where a point lies. The place of a ^ b is the exclusive or of their places.
  static FILPROVE_HOST_DEVICE constexpr uint32_t place(uint32_t point) {
    return point ^ ((point >> 3 ^ point >> 6) & 7);
  }

  // Quarter t of the point a ^ b. A constant b costs one instruction.
  [[nodiscard]] FILPROVE_HOST_DEVICE QuarterPair get(uint32_t a, uint32_t b, uint32_t t) {
    const Quad low = load(&quad(a, b, t));
    const uint64_t high = top(a, b, t);
    return {{{{low.word[0], low.word[2], static_cast<uint32_t>(high)}},
             {{low.word[1], low.word[3], static_cast<uint32_t>(high >> 32)}}}};
  }
  FILPROVE_HOST_DEVICE void set(uint32_t a, uint32_t b, uint32_t t, const QuarterPair& x) {
    quad(a, b, t) = {{x[0][0], x[1][0], x[0][1], x[1][1]}};
    top(a, b, t) = x[0][2] | uint64_t{x[1][2]} << 32;
  }
  // Sixteen of the same bytes, also for other use.
  FILPROVE_HOST_DEVICE Quad& quad(uint32_t a, uint32_t b, uint32_t t) {
    return at(low_.data(), place(a) ^ (t * (kPoints + 2)), place(b));
  }

 private:
  FILPROVE_HOST_DEVICE uint64_t& top(uint32_t a, uint32_t b, uint32_t t) {
    return at(top_.data(), place(a) ^ (t * (kPoints + 4)), place(b));
  }
  // Only the bits that choose a bank can be in both i and j.
  template <class T>
  static FILPROVE_HOST_DEVICE T& at(T* items, uint32_t i, uint32_t j) {
    constexpr uint32_t kSize = sizeof(T);
    const uint32_t mixed = (i * kSize) ^ (j % 16 * kSize);
    FILPROVE_ASSERT((i & j) < 16);
    return *as<T>(as<std::byte>(items) + mixed + (j / 16 * 16 * kSize));
  }

  std::array<Quad, 4 * kPoints> low_;
  std::array<uint64_t, 4 * kPoints> top_;
};

// A warp's part in the stage of a digit, counted from the highest: eight points in each of eight
// rows. A transform of fewer than nine levels leaves out the low bits of the points' numbers, which
// then are further columns.
template <uint32_t kDigit>
class Stage {
 public:
  static constexpr uint32_t kSlotStep = 64 >> (3 * kDigit);
  static constexpr uint32_t kWarpStep = 64 >> (3 * ((kDigit + 1) % 3));
  static constexpr uint32_t kRowStep = 64 >> (3 * ((kDigit + 2) % 3));

  FILPROVE_HOST_DEVICE explicit Stage(uint32_t warp) : warp_(warp) {}

  // That of slot 0.
  [[nodiscard]] FILPROVE_HOST_DEVICE uint32_t first_point(uint32_t lane) const {
    return (warp_ * kWarpStep) + (lane / 4 * kRowStep);
  }

  // From source(lane, slot): the low half of a scalar in a row's first two lanes and the high half
  // in the others, with the second column in odd lanes. So one load covers a point's 64 bytes.
  template <class Source>
  FILPROVE_HOST_DEVICE void fill(const Source& source) {
    std::array<PerLane<Quad>, 8> halves;
    each_lane([&](uint32_t lane) {
      FILPROVE_UNROLL
      for (uint32_t slot = 0; slot < 8; ++slot) halves[slot][lane] = source(lane, slot);
    });
    FILPROVE_UNROLL
    for (uint32_t i = 0; i < 16; ++i) {
      const uint32_t slot = i / 2;
      const uint32_t word = i % 2;
      PerLane<uint32_t> other;
      each_lane([&](uint32_t lane) {
        const Quad& half = halves[slot][lane];
        other[lane] = lane % 2 == 0 ? half.word[2 + word] : half.word[word];
      });
      other = exchange(other, 1);
      each_lane([&](uint32_t lane) {
        const Quad& half = halves[slot][lane];
        x_[slot][0][lane][word] = lane % 2 == 0 ? half.word[word] : other[lane];
        x_[slot][1][lane][word] = lane % 2 == 0 ? other[lane] : half.word[2 + word];
        x_[slot][word][lane][2] = 0;
      });
    }
  }

  FILPROVE_HOST_DEVICE void read(Tile& tile) {
    each_lane([&](uint32_t lane) {
      FILPROVE_UNROLL
      for (uint32_t slot = 0; slot < 8; ++slot) {
        const QuarterPair pair = tile.get(first_point(lane), slot * kSlotStep, lane % 4);
        x_[slot][0][lane] = pair[0];
        x_[slot][1][lane] = pair[1];
      }
    });
  }
  FILPROVE_HOST_DEVICE void write(Tile& tile) {
    // Makes the compiler work out the addresses again, rather than hold them in sixteen registers.
    warp_ = uniform_below(warp_, 8);
    each_lane([&](uint32_t lane) {
      FILPROVE_UNROLL
      for (uint32_t slot = 0; slot < 8; ++slot) {
        tile.set(first_point(lane), slot * kSlotStep, lane % 4,
                 {x_[slot][0][lane], x_[slot][1][lane]});
      }
    });
  }

  FILPROVE_HOST_DEVICE void scale_columns(const FactorMatrix* table,
                                          const std::array<uint32_t, 2>& exponents) {
    FILPROVE_UNROLL
    for (uint32_t column = 0; column < 2; ++column) {
      const auto shares = FactorMatrix::shares(table, exponents[column]);
      FILPROVE_UNROLL
      for (uint32_t slot = 0; slot < 8; slot += 2) {
        multiply(x_[slot][column], x_[slot + 1][column], shares);
      }
    }
  }

  // `powers` is NttRoot::tile_powers. The way from reversed order is the transpose of
  // the way there.
  template <bool kToReversed>
  FILPROVE_HOST_DEVICE void transform(const FactorMatrix* powers, uint32_t levels) {
    constexpr bool kTwiddlesFirst = kToReversed == (kDigit == 2);
    if (kTwiddlesFirst) twiddle(powers, levels);
    const auto fourth_root = FactorMatrix::shares(powers, 16);
    FILPROVE_UNROLL
    for (uint32_t turn = 0; turn < 3; ++turn) {
      const uint32_t level = kToReversed ? turn : 2 - turn;
      if ((3 * kDigit) + level >= levels) continue;
      if (!kToReversed) butterflies(4 >> level);
      if (level == 1) {
        scale(6, fourth_root);
        scale(7, fourth_root);
      } else if (level == 2) {
        scale(3, fourth_root);
        scale(5, FactorMatrix::shares(powers, 8));
        scale(7, FactorMatrix::shares(powers, 24));
      }
      if (kToReversed) butterflies(4 >> level);
    }
    if (!kTwiddlesFirst) twiddle(powers, levels);
  }

 private:
  FILPROVE_HOST_DEVICE void scale(uint32_t slot, const PerLane<FactorMatrix::Share>& factor) {
    multiply(x_[slot][0], x_[slot][1], factor);
  }

  FILPROVE_HOST_DEVICE void butterflies(uint32_t distance) {
    each_lane([&](uint32_t lane) {
      FILPROVE_UNROLL
      for (uint32_t i = 0; i < 16; ++i) {
        const uint32_t slot = i / 2;
        if ((slot & distance) != 0) continue;
        add_and_subtract(x_[slot][i % 2][lane], x_[slot + distance][i % 2][lane]);
      }
    });
  }

  // Between the slot's digit and the warp's. The higher of them is a frequency, in reversed order.
  FILPROVE_HOST_DEVICE void twiddle(const FactorMatrix* powers, uint32_t levels) {
    const uint32_t active = (~0U << (9 - levels)) >> (kDigit == 0 ? 3 : 0) & 7;
    if (active == 0 || warp_ == 0) return;
    const uint32_t step = kDigit == 2 ? reverse_bits(warp_, 3) : warp_ & active;
    const FactorMatrix* table = powers + (kDigit == 2 ? 64 : 0);
    FILPROVE_UNROLL
    for (uint32_t slot = 1; slot < 8; ++slot) {
      const uint32_t reversed = (slot >> 2) | (slot & 2) | (slot & 1) << 2;
      scale(slot, FactorMatrix::shares(table, step * (kDigit == 2 ? slot & active : reversed)));
    }
  }

  uint32_t warp_;
  std::array<std::array<PerLane<Quarter>, 2>, 8> x_;  // by slot and column
};

}  // namespace filprove::cuda
