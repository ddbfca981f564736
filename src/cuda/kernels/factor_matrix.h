// Multiplies sixteen scalars by one factor w on int8 tensor cores.
//
// A scalar in quarters is 48 bytes, each with a weight. The product is linear in them, so it is
// their row vector times a matrix whose rows are the 32 bytes of w * weight modulo r. Lane 4 g + t
// holds quarter t of two of the scalars, and the matrix's columns are so ordered that it gets back
// the eight column sums of that same quarter.
#pragma once

#include "cuda/arith/quarters.h"
#include "cuda/kernels/cache_hints.h"
#include "cuda/kernels/lanes.h"

namespace filprove::cuda {

struct FactorMatrix {
  // A lane's share: a word from each of three slices of 16 rows, for each of four groups of eight
  // columns. The two words that one instruction takes are neighbours.
  using Share = std::array<uint32_t, 12>;
  static FILPROVE_HOST_DEVICE constexpr int word(int group, int slice) {
    return slice < 2 ? (2 * group) + slice : 8 + group;
  }

  static FactorMatrix of(const Scalar& factor) {
    // A quarter's last byte is 0 or 255, and stands for 0 or -2^88.
    static const Scalar byte_weight = Scalar::of({{256}});
    static const Scalar sign_weight = -Scalar::of({{255}}).inverse();
    std::array<Scalar, 36> rows{Scalar{factor.integer()}};
    for (size_t i = 1; i < rows.size(); ++i) rows[i] = rows[i - 1] * byte_weight;
    FactorMatrix matrix{};
    for (int t = 0; t < 4; ++t) {
      for (int byte = 0; byte < 12; ++byte) {
        const Scalar& unsigned_row = rows[(8 * t) + byte];
        const Scalar row = byte < 11 ? unsigned_row : unsigned_row * sign_weight;
        for (int column = 0; column < 32; ++column) {
          const int lane = (8 * (column / 8)) + (4 * (column % 2)) + t;
          const int at = word(column % 8 / 2, byte / 4);
          const uint32_t value = row.limbs[column / 4] >> (8 * (column % 4)) & 255;
          matrix.quads[at / 4][lane].word[at % 4] |= value << (8 * (byte % 4));
        }
      }
    }
    return matrix;
  }

  static FILPROVE_HOST_DEVICE PerLane<Share> shares(const FactorMatrix* table, uint32_t index) {
    PerLane<Share> shares;
    each_lane([&](uint32_t lane) {
      const Quad* first = as<Quad>(table) + ((index * 3 * kLanes) + lane);
      FILPROVE_UNROLL
      for (int i = 0; i < 3; ++i) {
        const Quad quad = load_kept(first + (i * kLanes));
        FILPROVE_UNROLL
        for (int j = 0; j < 4; ++j) shares[lane][(4 * i) + j] = quad.word[j];
      }
    });
    return shares;
  }

  std::array<std::array<Quad, kLanes>, 3> quads;
};

// Both sets of eight scalars times the factor.
FILPROVE_HOST_DEVICE void multiply(PerLane<Quarter>& first, PerLane<Quarter>& second,
                                   const PerLane<FactorMatrix::Share>& matrix) {
#ifdef __CUDA_ARCH__
  const std::array<Quarter, 2> a{first[0], second[0]};
  const FactorMatrix::Share& b = matrix[0];
  std::array<std::array<uint32_t, 8>, 2> c{};
  FILPROVE_UNROLL
  for (int group = 0; group < 4; ++group) {
    const int i = 2 * group;
#if __CUDA_ARCH__ >= 800
    asm("mma.sync.aligned.m16n8k32.row.col.s32.u8.u8.s32"
        " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
        : "+r"(c[0][i]), "+r"(c[0][i + 1]), "+r"(c[1][i]), "+r"(c[1][i + 1])
        : "r"(a[0][0]), "r"(a[1][0]), "r"(a[0][1]), "r"(a[1][1]),
          "r"(b[FactorMatrix::word(group, 0)]), "r"(b[FactorMatrix::word(group, 1)]));
    asm("mma.sync.aligned.m16n8k16.row.col.s32.u8.u8.s32"
        " {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
        : "+r"(c[0][i]), "+r"(c[0][i + 1]), "+r"(c[1][i]), "+r"(c[1][i + 1])
        : "r"(a[0][2]), "r"(a[1][2]), "r"(b[FactorMatrix::word(group, 2)]));
#else  // Turing has only the smallest shape.
    FILPROVE_UNROLL
    for (int part = 0; part < 6; ++part) {
      asm("mma.sync.aligned.m8n8k16.row.col.s32.u8.u8.s32 {%0, %1}, {%2}, {%3}, {%0, %1};"
          : "+r"(c[part % 2][i]), "+r"(c[part % 2][i + 1])
          : "r"(a[part % 2][part / 2]), "r"(b[FactorMatrix::word(group, part / 2)]));
    }
#endif
  }
  first[0] = quarter_of_columns(c[0]);
  second[0] = quarter_of_columns(c[1]);
#else
  // The 48 bytes that four neighbouring lanes hold of one row or column.
  using Bytes = std::array<int16_t, 48>;
  const auto gather = [](uint32_t four, const auto& word_of) {
    Bytes bytes;
    for (int i = 0; i < 12; ++i) {
      const uint32_t word = word_of((4 * four) + (i % 4), i / 4);
      for (int j = 0; j < 4; ++j) bytes[(12 * j) + i] = static_cast<int16_t>(word >> (8 * j) & 255);
    }
    return bytes;
  };
  std::array<Bytes, 32> columns;
  for (int i = 0; i < 32; ++i) {
    columns[i] = gather((2 * (i / 8)) + (i % 2), [&](uint32_t lane, int slice) {
      return matrix[lane][FactorMatrix::word(i % 8 / 2, slice)];
    });
  }
  for (PerLane<Quarter>* scalars : {&first, &second}) {
    for (uint32_t g = 0; g < 8; ++g) {
      const Bytes row = gather(g, [&](uint32_t lane, int slice) {
        FILPROVE_ASSERT(in_range((*scalars)[lane]));
        return (*scalars)[lane][slice];
      });
      for (uint32_t t = 0; t < 4; ++t) {
        std::array<uint32_t, 8> sums;
        for (uint32_t i = 0; i < 8; ++i) {
          int32_t sum = 0;
          for (int k = 0; k < 48; ++k) sum += row[k] * columns[(8 * t) + i][k];
          sums[i] = sum;
        }
        (*scalars)[(4 * g) + t] = quarter_of_columns(sums);
      }
    }
  }
#endif
}

}  // namespace filprove::cuda
