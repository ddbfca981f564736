// Number-theoretic transforms in place on the device, without scaling and without reordering.
//
// For a root p of order n, both directions compute out_k = sum_i in_i * p^(ik), on Montgomery
// forms. They differ in which of the two arrays stands in bit-reversed order. The coset is the
// domain times g, the root of unity of order 2n whose square generates the domain; so g^n = -1.
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>

#include "base/portable.h"
#include "cuda/device/runtime.h"
#include "cuda/plan/occupancy.h"
#include "groth16/tuning.h"
#include "math/fr.h"

namespace filprove::cuda {

struct FactorMatrix;
struct FixedFactorRun;

// The powers of a root p of order n = 2^log_size, and of its square root s, which is g or 1 / g.
struct NttRoot {
  static constexpr unsigned kDigitBits = 9;  // a pass transforms one digit of the index
  static constexpr uint32_t kRadix = 1U << kDigitBits;
  static constexpr unsigned kMaxBits = 3 * kDigitBits;

  // The bits of an index in each of its digits, from the lowest.
  [[nodiscard]] unsigned digit_bits(unsigned digit) const {
    return std::min(log_size - std::min(log_size, digit * kDigitBits), kDigitBits);
  }

  // Where a table of factors has column x of row y. Neighbouring lanes differ in x / 64.
  static FILPROVE_HOST_DEVICE uint32_t twist_index(uint32_t y, uint32_t x) {
    return (y * kRadix) + (x % 64 * 8) + (x / 64);
  }

  unsigned log_size = 0;
  const FactorMatrix* tile_powers = nullptr;  // 64 of the root of order 64, then 64 of that of 512
  const FactorMatrix* low_powers = nullptr;   // s^i
  const FactorMatrix* high_powers = nullptr;  // s^(i kRadix); null if there are not three digits
  // q^(x y), for q of order kRadix * 2^digit_bits(1).
  const FixedFactorRun* twists = nullptr;
  const FixedFactorRun* coset = nullptr;  // one row: c s^(x n / 2^digit_bits(0)), c as below
  uint32_t blocks = kNttBlocks;           // on a multiprocessor; fewer leave more of the L1 cache
};

struct NttDomain {
  NttRoot forward;                            // c = 1 / n
  NttRoot inverse;                            // c = 1
  const FactorMatrix* unit_powers = nullptr;  // inverse.low_powers over n and the Montgomery radix
  const Fr* small_values = nullptr;  // each integer of a byte, at that byte read as unsigned
  // The inner passes of a pair of transforms finish 2^slice_bits values of the highest digit before
  // they go on, so that those can stay in a large L2 cache.
  uint32_t slice_bits = NttRoot::kDigitBits;
};

// With the tuning's choices.
inline NttDomain scheduled(NttDomain domain, const groth16::Tuning& tuning) {
  if (tuning.ntt_blocks > 0) domain.forward.blocks = domain.inverse.blocks = tuning.ntt_blocks;
  if (tuning.ntt_slice >= 0) domain.slice_bits = tuning.ntt_slice;
  return domain;
}

// Work that rides along with a transform into reversed order.
struct NttExtras {
  bool coset = false;           // out_k is multiplied by c s^k
  Fr* subtract_from = nullptr;  // the output is subtracted from this, instead of being stored
};

void enqueue_to_reversed(Stream& stream, const NttRoot& root, Fr* values,
                         const NttExtras& extras = {});
void enqueue_from_reversed(Stream& stream, const NttRoot& root, Fr* values);

// Each of these takes a polynomial's values on the domain, and is two transforms that share their
// innermost pass.

// Its values on the coset; if `times` is given, each multiplied by the one at its place there.
void enqueue_onto_coset(Stream& stream, const NttDomain& domain, Fr* values,
                        const Fr* times = nullptr);
// The values of X d/dX of it, as plain integers. For `codes`, see kInVector. It calls `pause`
// before and after the inner passes.
void enqueue_derivative(
    Stream& stream, const NttDomain& domain, Fr* values, const int8_t* codes = nullptr,
    const std::function<void()>& pause = [] {});

}  // namespace filprove::cuda
