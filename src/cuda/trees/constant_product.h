// Sums of products by constants on int8 tensor cores, for the 32 hashes of a warp.
//
// A product c * x is linear in the 32 bytes of x. So it is their row vector times a matrix whose
// row k holds the bytes of c * 256^k modulo r, and the products of a sum share their accumulators.
#pragma once

#include "cuda/kernels/lanes.h"
#include "cuda/trees/poseidon_arith.h"

namespace filprove::cuda {

// One element of each of the warp's hashes, in shared memory.
struct Slot {
  FILPROVE_HOST_DEVICE void store(uint32_t lane, const Element& value) {
    halves[0][lane] = {{value[0], value[1], value[2], value[3]}};
    halves[1][lane] = {{value[4], value[5], value[6], value[7]}};
  }
  [[nodiscard]] FILPROVE_HOST_DEVICE Element at(uint32_t lane) const {
    const std::array<uint32_t, 4> low = load(&halves[0][lane]).word;
    const std::array<uint32_t, 4> high = load(&halves[1][lane]).word;
    return {{low[0], low[1], low[2], low[3], high[0], high[1], high[2], high[3]}};
  }

  std::array<std::array<Quad, kLanes>, 2> halves;
};

// A constant's matrix as the lanes hold it: four tiles of eight columns. The columns are so ordered
// that lane 4 g + t gets the sums for bytes 8 t to 8 t + 7.
struct ProductMatrix {
  struct Place {
    uint32_t half, lane, word, shift;
  };
  static FILPROVE_HOST_DEVICE constexpr Place place(uint32_t row, uint32_t byte) {
    const uint32_t tile = byte % 8 / 2;
    const uint32_t column = (2 * (byte / 8)) + (byte % 2);
    return {tile / 2, (4 * column) + (row % 16 / 4), (2 * (tile % 2)) + (row / 16), 8 * (row % 4)};
  }

  std::array<std::array<Quad, kLanes>, 2> halves;
};

// Lane 4 g + t holds parts of the hashes g, g + 8, g + 16 and g + 24. Of an operand it has word t
// of each half, and of a sum eight columns.
using Operand = std::array<uint32_t, 8>;
using ColumnSums = std::array<uint32_t, 32>;
FILPROVE_HOST_DEVICE constexpr uint32_t operand_word(uint32_t eighth, uint32_t half) {
  return (4 * (eighth / 2)) + (2 * half) + (eighth % 2);
}
FILPROVE_HOST_DEVICE constexpr uint32_t sum_word(uint32_t eighth, uint32_t column) {
  return (16 * (eighth / 2)) + (4 * (column / 2)) + (2 * (eighth % 2)) + (column % 2);
}
// Two neighbouring columns must add up in 32 bits.
inline constexpr uint32_t kMaxColumnSum = UINT32_MAX / 257;

FILPROVE_HOST_DEVICE PerLane<Operand> operand_of(const Slot& slot) {
  PerLane<Operand> operand;
#ifdef __CUDA_ARCH__
  const uint32_t lane = threadIdx.x % kLanes;
  const auto first =
      static_cast<uint32_t>(__cvta_generic_to_shared(&slot.halves[lane / 16][lane % 16]));
  Operand& words = operand[0];
  FILPROVE_UNROLL
  for (uint32_t i = 0; i < 8; i += 4) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(words[i]), "=r"(words[i + 1]), "=r"(words[i + 2]), "=r"(words[i + 3])
                 : "r"(first + (64 * i))
                 : "memory");
  }
#else
  each_lane([&](uint32_t lane) {
    for (uint32_t i = 0; i < 8; ++i) {
      operand[lane][operand_word(i / 2, i % 2)] =
          slot.halves[i % 2][(8 * (i / 2)) + (lane / 4)].word[lane % 4];
    }
  });
#endif
  return operand;
}

// The matrix is in device memory, and reaches the warp through the L1 cache.
FILPROVE_HOST_DEVICE void add_product(PerLane<ColumnSums>& sums, const PerLane<Operand>& operand,
                                      const ProductMatrix* matrix) {
#ifdef __CUDA_ARCH__
  FILPROVE_UNROLL
  for (uint32_t half = 0; half < 2; ++half) {
    std::array<uint32_t, 4> b;
    // Volatile, or a loop's matrices would all be loaded before it, and spill.
    asm volatile("ld.global.nc.v4.u32 {%0, %1, %2, %3}, [%4];"
                 : "=r"(b[0]), "=r"(b[1]), "=r"(b[2]), "=r"(b[3])
                 : "l"(&matrix->halves[half][threadIdx.x % kLanes]));
    FILPROVE_UNROLL
    for (uint32_t part = 0; part < 4; ++part) {
      const uint32_t tile = part / 2;
      const uint32_t* a = &operand[0][4 * (part % 2)];
      uint32_t* c = &sums[0][(16 * (part % 2)) + (8 * half) + (4 * tile)];
#if __CUDA_ARCH__ >= 800
      asm("mma.sync.aligned.m16n8k32.row.col.s32.u8.u8.s32"
          " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
          : "+r"(c[0]), "+r"(c[1]), "+r"(c[2]), "+r"(c[3])
          : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[2 * tile]), "r"(b[(2 * tile) + 1]));
#else  // Turing has only the smallest shape.
      FILPROVE_UNROLL
      for (uint32_t i = 0; i < 4; ++i) {
        asm("mma.sync.aligned.m8n8k16.row.col.s32.u8.u8.s32 {%0, %1}, {%2}, {%3}, {%0, %1};"
            : "+r"(c[2 * (i % 2)]), "+r"(c[(2 * (i % 2)) + 1])
            : "r"(a[i]), "r"(b[(2 * tile) + (i / 2)]));
      }
#endif
    }
  }
#else
  std::array<std::array<int16_t, 32>, 32> columns;
  std::array<std::array<int16_t, 32>, kLanes> rows;
  for (uint32_t i = 0; i < 32; ++i) {
    for (uint32_t k = 0; k < 32; k += 4) {
      const ProductMatrix::Place at = ProductMatrix::place(k, i);
      const uint32_t of_column = matrix->halves[at.half][at.lane].word[at.word];
      const uint32_t of_row = operand[(4 * (i % 8)) + (k % 16 / 4)][operand_word(i / 8, k / 16)];
      for (uint32_t j = 0; j < 4; ++j) {
        columns[i][k + j] = static_cast<int16_t>(of_column >> (8 * j) & 255);
        rows[i][k + j] = static_cast<int16_t>(of_row >> (8 * j) & 255);
      }
    }
  }
  for (uint32_t hash = 0; hash < kLanes; ++hash) {
    for (uint32_t byte = 0; byte < 32; ++byte) {
      int32_t sum = 0;
      for (uint32_t k = 0; k < 32; ++k) sum += rows[hash][k] * columns[byte][k];
      sums[(4 * (hash % 8)) + (byte / 8)][sum_word(hash / 8, byte % 8)] += sum;
    }
  }
#endif
}

// Brings each hash's sum to its own lane, through two slots of scratch. They are free again when it
// returns.
FILPROVE_HOST_DEVICE PerLane<Unreduced> totals(const PerLane<ColumnSums>& sums, Slot* scratch) {
  // The hashes of each quarter are shuffled, so that neither pass has a bank conflict.
  const auto place = [quads = as<Quad>(scratch)](uint32_t quarter, uint32_t hash) {
    return quads + ((kLanes * quarter) + (hash ^ (2 * quarter)));
  };
  each_lane([&](uint32_t lane) {
    FILPROVE_UNROLL
    for (uint32_t eighth = 0; eighth < 4; ++eighth) {
      Quad pairs;
      FILPROVE_UNROLL
      for (uint32_t i = 0; i < 4; ++i) {
        const uint32_t low = sums[lane][sum_word(eighth, 2 * i)];
        const uint32_t high = sums[lane][sum_word(eighth, (2 * i) + 1)];
        FILPROVE_ASSERT(low <= kMaxColumnSum && high <= kMaxColumnSum);
        pairs.word[i] = low + (high << 8);
      }
      place(lane % 4, lane / 4)[8 * eighth] = pairs;
    }
  });
  sync_lanes();
  PerLane<Unreduced> result;
  each_lane([&](uint32_t lane) {
    // Pair i has the weight 2^(16 i).
    Unreduced even{};
    Unreduced odd{};
    FILPROVE_UNROLL
    for (int quarter = 0; quarter < 4; ++quarter) {
      const Quad pairs = load(place(quarter, lane));
      FILPROVE_UNROLL
      for (int i = 0; i < 2; ++i) {
        even[(2 * quarter) + i] = pairs.word[2 * i];
        odd[(2 * quarter) + i] = pairs.word[(2 * i) + 1];
      }
    }
    FILPROVE_UNROLL
    for (int i = 8; i >= 0; --i) odd[i] = odd[i] << 16 | (i > 0 ? odd[i - 1] >> 16 : 0);
    result[lane] = even + odd;
  });
  sync_lanes();
  return result;
}

}  // namespace filprove::cuda
