// Integers of 32-bit limbs, least significant first: sums and full products.
//
// The GPU multiplies 32 by 32 bits and adds 64 in one instruction, provided that the 64 bits are an
// aligned pair of registers. So products that start at even limbs and at odd limbs go to separate
// accumulators, which are added once at the end.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "base/portable.h"

namespace filprove::cuda {

template <int N>
struct Limbs {
  FILPROVE_SHARED constexpr uint32_t& operator[](int i) { return limb[i]; }
  FILPROVE_SHARED constexpr const uint32_t& operator[](int i) const { return limb[i]; }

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
  FILPROVE_SHARED uint32_t add(uint32_t a, uint32_t b) { return settle(uint64_t{a} + b + carry_); }
  FILPROVE_SHARED uint32_t subtract(uint32_t a, uint32_t b) {
    return settle(uint64_t{a} - b - carry_);
  }
  FILPROVE_SHARED void add_product(uint32_t& low, uint32_t& high, uint32_t a, uint32_t b) {
    const uint64_t product = uint64_t{a} * b;
    low = add(low, static_cast<uint32_t>(product));
    high = add(high, static_cast<uint32_t>(product >> 32));
  }

 private:
  FILPROVE_SHARED uint32_t settle(uint64_t sum) {
    carry_ = sum >> 32 & 1;
    return static_cast<uint32_t>(sum);
  }

  uint64_t carry_ = 0;
#endif
};

// Modulo 2^(32 N).
template <int N>
FILPROVE_SHARED Limbs<N> operator+(Limbs<N> a, const Limbs<N>& b) {
  Chain chain;
  FILPROVE_UNROLL
  for (int i = 0; i < N; ++i) a[i] = chain.add(a[i], b[i]);
  return a;
}

// a -= b modulo 2^(32 N). Returns all ones if that borrowed, and zero if not.
template <int N>
FILPROVE_SHARED uint32_t subtract(Limbs<N>& a, const Limbs<N>& b) {
  Chain chain;
  FILPROVE_UNROLL
  for (int i = 0; i < N; ++i) a[i] = chain.subtract(a[i], b[i]);
  return chain.subtract(0, 0);
}

template <int kFirst, int kCount, int N>
FILPROVE_SHARED Limbs<kCount> slice(const Limbs<N>& a) {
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
  FILPROVE_SHARED void add_alternate(const Limbs<N>& a, int first, uint32_t factor, int shift) {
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

  [[nodiscard]] FILPROVE_SHARED Limbs<2 * N> total() const {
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
FILPROVE_SHARED Limbs<2 * N> schoolbook_product(const Limbs<N>& a, const Limbs<N>& b) {
  Columns<N> columns;
  FILPROVE_UNROLL
  for (int i = 0; i < N; ++i) {
    columns.add_alternate(a, 0, b[i], i);
    columns.add_alternate(a, 1, b[i], i);
  }
  return columns.total();
}

// a = |a - b|. Returns all ones if a was the smaller.
template <int N>
FILPROVE_SHARED uint32_t distance(Limbs<N>& a, const Limbs<N>& b) {
  const uint32_t negative = subtract(a, b);
  Chain chain;
  FILPROVE_UNROLL
  for (int i = 0; i < N; ++i) a[i] = chain.subtract(a[i] ^ negative, negative);
  return negative;
}

// 3 N^2 / 4 limb products: a0 b1 + a1 b0 = a0 b0 + a1 b1 + (a0 - a1)(b1 - b0).
template <int N>
FILPROVE_SHARED Limbs<2 * N> karatsuba_product(const Limbs<N>& a, const Limbs<N>& b) {
  constexpr int kHalf = N / 2;
  const Limbs<N> low = schoolbook_product(slice<0, kHalf>(a), slice<0, kHalf>(b));
  const Limbs<N> high = schoolbook_product(slice<kHalf, kHalf>(a), slice<kHalf, kHalf>(b));
  Limbs<kHalf> a_gap = slice<0, kHalf>(a);
  Limbs<kHalf> b_gap = slice<kHalf, kHalf>(b);
  uint32_t negative = distance(a_gap, slice<kHalf, kHalf>(a));
  negative ^= distance(b_gap, slice<0, kHalf>(b));
  const Limbs<N> gaps = schoolbook_product(a_gap, b_gap);

  Limbs<N + 1> middle;
  Chain outer;
  FILPROVE_UNROLL
  for (int i = 0; i < N; ++i) middle[i] = outer.add(low[i], high[i]);
  middle[N] = outer.add(0, 0);
  Chain signed_sum;
  signed_sum.add(negative, negative);  // the carry that completes a two's complement
  FILPROVE_UNROLL
  for (int i = 0; i <= N; ++i)
    middle[i] = signed_sum.add(middle[i], (i < N ? gaps[i] : 0) ^ negative);

  Limbs<2 * N> product;
  Chain chain;
  FILPROVE_UNROLL
  for (int i = 0; i < 2 * N; ++i) {
    product[i] = i < N ? low[i] : high[i - N];
    if (i >= kHalf) product[i] = chain.add(product[i], i - kHalf <= N ? middle[i - kHalf] : 0);
  }
  return product;
}

#ifndef KARATSUBA
#define KARATSUBA 0
#endif
template <int N>
FILPROVE_SHARED Limbs<2 * N> full_product(const Limbs<N>& a, const Limbs<N>& b) {
  if constexpr (KARATSUBA && N >= 12) {
    return karatsuba_product(a, b);
  } else {
    return schoolbook_product(a, b);
  }
}

// N (N + 1) / 2 limb products.
template <int N>
FILPROVE_SHARED Limbs<2 * N> full_square(const Limbs<N>& a) {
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
