// Integers of 32-bit limbs, least significant first: sums and full products.
//
// The GPU multiplies 32 by 32 bits and adds 64 in one instruction, provided that the 64 bits are an
// aligned pair of registers. So products that start at even limbs and at odd limbs go to separate
// accumulators, which are added once at the end.
//
// On an H100 such a multiply-add holds a scheduler for four cycles, and any other instruction costs
// about one more. So Karatsuba's product pays only in Fp2.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "base/portable.h"

namespace filprove::cuda {

template <int N>
struct Limbs {
  FILPROVE_HOST_DEVICE constexpr uint32_t& operator[](int i) { return limb[i]; }
  FILPROVE_HOST_DEVICE constexpr const uint32_t& operator[](int i) const { return limb[i]; }

  std::array<uint32_t, N> limb;
};

// One run of additions, or of subtractions, each taking the carry of the one before. The GPU has a
// single carry flag, so two chains must not interleave. On the host the flag is a member.
class Chain {
 public:
#ifdef __CUDA_ARCH__
  __device__ __forceinline__ uint32_t add(uint32_t a, uint32_t b) {
    if (continues()) {
      asm volatile("addc.cc.u32 %0, %0, %1;" : "+r"(a) : "r"(b));
    } else {
      asm volatile("add.cc.u32 %0, %0, %1;" : "+r"(a) : "r"(b));
    }
    return a;
  }
  __device__ __forceinline__ uint32_t subtract(uint32_t a, uint32_t b) {
    if (continues()) {
      asm volatile("subc.cc.u32 %0, %0, %1;" : "+r"(a) : "r"(b));
    } else {
      asm volatile("sub.cc.u32 %0, %0, %1;" : "+r"(a) : "r"(b));
    }
    return a;
  }
  __device__ __forceinline__ void add_product(uint32_t& low, uint32_t& high, uint32_t a,
                                              uint32_t b) {
    if (continues()) {
      asm volatile("madc.lo.cc.u32 %0, %2, %3, %0; madc.hi.cc.u32 %1, %2, %3, %1;"
                   : "+r"(low), "+r"(high)
                   : "r"(a), "r"(b));
    } else {
      asm volatile("mad.lo.cc.u32 %0, %2, %3, %0; madc.hi.cc.u32 %1, %2, %3, %1;"
                   : "+r"(low), "+r"(high)
                   : "r"(a), "r"(b));
    }
  }

 private:
  __device__ __forceinline__ bool continues() {
    const bool started = started_;
    started_ = true;
    return started;
  }

  bool started_ = false;
#else
  FILPROVE_HOST_DEVICE uint32_t add(uint32_t a, uint32_t b) {
    return settle(uint64_t{a} + b + carry_);
  }
  FILPROVE_HOST_DEVICE uint32_t subtract(uint32_t a, uint32_t b) {
    return settle(uint64_t{a} - b - carry_);
  }
  FILPROVE_HOST_DEVICE void add_product(uint32_t& low, uint32_t& high, uint32_t a, uint32_t b) {
    const uint64_t product = uint64_t{a} * b;
    low = add(low, static_cast<uint32_t>(product));
    high = add(high, static_cast<uint32_t>(product >> 32));
  }
  [[nodiscard]] FILPROVE_HOST_DEVICE bool carries() const { return carry_ != 0; }

 private:
  FILPROVE_HOST_DEVICE uint32_t settle(uint64_t sum) {
    carry_ = sum >> 32 & 1;
    return static_cast<uint32_t>(sum);
  }

  uint64_t carry_ = 0;
#endif
};

// Modulo 2^(32 N).
template <int N>
FILPROVE_HOST_DEVICE Limbs<N> operator+(Limbs<N> a, const Limbs<N>& b) {
  Chain chain;
  FILPROVE_UNROLL
  for (int i = 0; i < N; ++i) a[i] = chain.add(a[i], b[i]);
  return a;
}

// a -= b modulo 2^(32 N). Returns all ones if that borrowed, and zero if not.
template <int N>
FILPROVE_HOST_DEVICE uint32_t subtract(Limbs<N>& a, const Limbs<N>& b) {
  Chain chain;
  FILPROVE_UNROLL
  for (int i = 0; i < N; ++i) a[i] = chain.subtract(a[i], b[i]);
  return chain.subtract(0, 0);
}

template <int N>
FILPROVE_HOST_DEVICE bool operator<(Limbs<N> a, const Limbs<N>& b) {
  return subtract(a, b) != 0;
}

template <int kFirst, int kCount, int N>
FILPROVE_HOST_DEVICE Limbs<kCount> slice(const Limbs<N>& a) {
  Limbs<kCount> part;
  FILPROVE_UNROLL
  for (int i = 0; i < kCount; ++i) part[i] = a[kFirst + i];
  return part;
}

// A sum of limb products, kept apart by the parity of the limb at which each starts.
template <int N>
struct Columns {
  // Adds factor * a[j] at limb shift + j, for j = first, first + 2, ... Shifts must not decrease
  // from call to call: then the limb that takes the last carry holds nothing but carries.
  FILPROVE_HOST_DEVICE void add_alternate(const Limbs<N>& a, int first, uint32_t factor,
                                          int shift) {
    if (first >= N) return;
    Limbs<2 * N>& sum = by_parity[(shift + first) % 2];
    Chain chain;
    FILPROVE_UNROLL
    for (int j = first; j < N; j += 2) {
      if (shift == 0) {
        const uint64_t product = uint64_t{a[j]} * factor;
        sum[j] = static_cast<uint32_t>(product);
        sum[j + 1] = static_cast<uint32_t>(product >> 32);
      } else {
        chain.add_product(sum[shift + j], sum[shift + j + 1], a[j], factor);
      }
    }
    // A chain that ends on a[N - 1] ends in a fresh limb, and cannot carry.
    if (shift > 0 && first % 2 == 0) sum[shift + N] = chain.add(sum[shift + N], 0);
  }

  [[nodiscard]] FILPROVE_HOST_DEVICE Limbs<2 * N> total() const {
    Limbs<2 * N> sum = by_parity[0];
    Chain chain;
    FILPROVE_UNROLL
    for (int i = 1; i < 2 * N; ++i) sum[i] = chain.add(sum[i], by_parity[1][i]);
    return sum;
  }

  static_assert(N % 2 == 0);
  std::array<Limbs<2 * N>, 2> by_parity{};
};

// N^2 limb products.
template <int N>
FILPROVE_HOST_DEVICE Limbs<2 * N> full_product(const Limbs<N>& a, const Limbs<N>& b) {
  Columns<N> columns;
  FILPROVE_UNROLL
  for (int i = 0; i < N; ++i) {
    columns.add_alternate(a, 0, b[i], i);
    columns.add_alternate(a, 1, b[i], i);
  }
  return columns.total();
}

// N (N + 1) / 2 limb products.
template <int N>
FILPROVE_HOST_DEVICE Limbs<2 * N> full_square(const Limbs<N>& a) {
  Columns<N> columns;
  FILPROVE_UNROLL
  for (int i = 0; i < N; ++i) {
    columns.add_alternate(a, i + 1, a[i], i);
    columns.add_alternate(a, i + 2, a[i], i);
  }
  Limbs<2 * N> square = columns.total();
  FILPROVE_UNROLL
  for (int i = (2 * N) - 1; i > 0; --i) square[i] = square[i] << 1 | square[i - 1] >> 31;
  Chain chain;
  FILPROVE_UNROLL
  for (int i = 0; i < N; ++i) chain.add_product(square[2 * i], square[(2 * i) + 1], a[i], a[i]);
  return square;
}

}  // namespace filprove::cuda
