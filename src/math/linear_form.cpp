// The products are summed as integers, and reduced once. That reduction divides by 2^320 rather
// than by the usual 2^256, which brings any sum below 2r; the weights carry the missing 2^64.
#include "math/linear_form.h"

#include <bit>
#include <utility>

#include "math/modulus.h"

namespace filprove {
namespace {

constexpr uint64_t kMinusInverse = 0xfffffffeffffffff;  // -1 / r modulo 2^64
constexpr size_t kLimbs = 4;
constexpr size_t kDroppedLimbs = 5;

// The sum of one column of a long multiplication, and of the carries into it.
struct Column {
  // Compilers do not keep these carries in the flags.
  void add_product(uint64_t a, const uint64_t& b) {
    asm("mulq %[b]; addq %%rax, %[low]; adcq %%rdx, %[middle]; adcq $0, %[high]"
        : [low] "+r"(low), [middle] "+r"(middle), [high] "+r"(high), "+a"(a)
        : [b] "m"(b)
        : "rdx", "cc");
  }
  uint64_t take_limb() { return std::exchange(low, std::exchange(middle, std::exchange(high, 0))); }

  uint64_t low = 0;
  uint64_t middle = 0;
  uint64_t high = 0;
};

Fr::Limbs reduce_once(const Fr::Limbs& value) {
  if (is_reduced(value)) return value;
  Fr::Limbs difference;
  unsigned __int128 borrow = 0;
  for (size_t i = 0; i < kLimbs; ++i) {
    const unsigned __int128 limb = value[i] - (kModulus[i] + borrow);
    difference[i] = limb;
    borrow = limb >> 127;
  }
  return difference;
}

}  // namespace

LinearForm::LinearForm(std::span<const Fr> weights) {
  const Fr scale = Fr::from_limbs({0, 1, 0, 0});
  for (const Fr& weight : weights) weights_.push_back(std::bit_cast<Fr::Limbs>(weight * scale));
}

Fr LinearForm::operator()(const Fr* values) const {
  static_assert(sizeof(Fr) == kLimbs * sizeof(uint64_t));
  Column column;
  std::array<uint64_t, kDroppedLimbs> multiple{};  // of r, which clears the dropped limbs
  Fr::Limbs result;
#pragma GCC unroll 9
  for (size_t k = 0; k < kDroppedLimbs + kLimbs; ++k) {
    const auto* value = reinterpret_cast<const uint64_t*>(values);
    for (const Fr::Limbs& weight : weights_) {
#pragma GCC unroll 4
      for (size_t i = 0; i < kLimbs; ++i) {
        if (k - i < kLimbs) column.add_product(weight[i], value[k - i]);
      }
      value += kLimbs;
    }
#pragma GCC unroll 4
    for (size_t i = 1; i < kLimbs; ++i) {
      if (k - i < kDroppedLimbs) column.add_product(multiple[k - i], kModulus[i]);
    }
    if (k < kDroppedLimbs) {
      multiple[k] = column.low * kMinusInverse;
      column.add_product(multiple[k], kModulus[0]);
      column.take_limb();
    } else {
      result[k - kDroppedLimbs] = column.take_limb();
    }
  }
  return std::bit_cast<Fr>(reduce_once(result));
}

}  // namespace filprove
