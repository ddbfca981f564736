// Modular division by the division steps of Bernstein and Yang, "Fast constant-time gcd computation
// and modular inversion". All lanes of a warp take the same path, and it costs about 30 field
// products where Fermat's power costs 450.
#pragma once

#include "cuda/arith/limbs.h"

namespace filprove::cuda {
namespace divsteps {

constexpr int kBits = 30;
constexpr uint32_t kMask = (1U << kBits) - 1;

// A signed integer in base 2^30. Only the top digit may be negative.
template <int M>
struct Digits {
  template <int N>
  static FILPROVE_SHARED Digits of(const Limbs<N>& limbs) {
    Digits result;
    FILPROVE_UNROLL
    for (int i = 0; i < M; ++i) {
      const int word = i * kBits / 32;
      const uint64_t run = limbs[word] | uint64_t{word + 1 < N ? limbs[word + 1] : 0} << 32;
      result.digit[i] = static_cast<int32_t>(run >> (i * kBits % 32) & kMask);
    }
    return result;
  }

  template <int N>
  [[nodiscard]] FILPROVE_SHARED Limbs<N> to_limbs() const {
    Limbs<N> limbs;
    FILPROVE_UNROLL
    for (int i = 0; i < N; ++i) {
      const int first = i * 32 / kBits;
      const auto run = static_cast<uint64_t>(digit[first] + (int64_t{digit[first + 1]} << kBits));
      limbs[i] = static_cast<uint32_t>(run >> (i * 32 % kBits));
    }
    return limbs;
  }

  [[nodiscard]] FILPROVE_SHARED bool is_negative() const { return digit[M - 1] < 0; }
  [[nodiscard]] FILPROVE_SHARED bool is_zero() const {
    int32_t any = 0;
    FILPROVE_UNROLL
    for (int i = 0; i < M; ++i) any |= digit[i];
    return any == 0;
  }

  // (u a + v b + w c) / 2^(30 kDropped), which must be exact.
  template <int kDropped>
  static FILPROVE_SHARED Digits combine(int32_t u, const Digits& a, int32_t v, const Digits& b,
                                        int32_t w, const Digits& c) {
    Digits result;
    int64_t sum = 0;
    FILPROVE_UNROLL
    for (int i = 0; i < M + kDropped; ++i) {
      if (i < M) {
        sum += (int64_t{u} * a.digit[i]) + (int64_t{v} * b.digit[i]) + (int64_t{w} * c.digit[i]);
      }
      const bool top = i == M + kDropped - 1;
      if (i >= kDropped) result.digit[i - kDropped] = static_cast<int32_t>(top ? sum : sum & kMask);
      sum >>= kBits;
    }
    return result;
  }

  std::array<int32_t, M> digit;
};

// 30 steps take (f, g) to (u f + v g, q f + r g) / 2^30.
struct Transition {
  int32_t u = 1, v = 0, q = 0, r = 1;
};

// `lead` is twice the paper's delta, which starts at one half.
FILPROVE_SHARED Transition advance(int32_t& lead, uint32_t f, uint32_t g) {
  Transition t;
  for (int step = 0; step < kBits; ++step) {
    const bool odd = (g & 1) != 0;
    const bool swap = odd && lead > 0;
    const Transition old = t;
    const uint32_t old_g = g;
    if (odd) {
      g += swap ? -f : f;
      t.q += swap ? -old.u : old.u;
      t.r += swap ? -old.v : old.v;
    }
    f = swap ? old_g : f;
    t.u = 2 * (swap ? old.q : old.u);
    t.v = 2 * (swap ? old.r : old.v);
    lead = 2 + (swap ? -lead : lead);
    g >>= 1;
  }
  return t;
}

}  // namespace divsteps

// radix^2 / x modulo the prime, which inverts a Montgomery form. Zero for zero.
template <class Modulus, int N = Modulus::kLimbs>
FILPROVE_SHARED_CALL Limbs<N> montgomery_inverse(Limbs<N> x) {
  using Digits = divsteps::Digits<(N * 32 / divsteps::kBits) + 1>;
  const Digits p = Digits::of(Modulus::modulus());
  // Throughout, f = d x / radix^2 and g = e x / radix^2 modulo p. Each round lets d and e grow by
  // at most p / 2, and there are at most 30 rounds, so they fit.
  Digits f = p;
  Digits g = Digits::of(x);
  Digits d{};
  Digits e = Digits::of(Modulus::radix_squared());
  const auto modular = [&](int32_t u, int32_t v) {
    const uint32_t low = (static_cast<uint32_t>(u) * d.digit[0]) +  //
                         (static_cast<uint32_t>(v) * e.digit[0]);
    const int32_t multiple = static_cast<int32_t>(low * Modulus::kMinusInverse << 2) >> 2;
    return Digits::template combine<1>(u, d, v, e, multiple, p);
  };
  int32_t lead = 1;
  FILPROVE_ROLLED
  while (!g.is_zero()) {
    const divsteps::Transition t = divsteps::advance(lead, f.digit[0], g.digit[0]);
    const Digits next_d = modular(t.u, t.v);
    e = modular(t.q, t.r);
    d = next_d;
    const Digits next_f = Digits::template combine<1>(t.u, f, t.v, g, 0, p);
    g = Digits::template combine<1>(t.q, f, t.r, g, 0, p);
    f = next_f;
  }
  // f is 1 or -1. Bring the result below zero, and then up into [0, p).
  const auto shifted = [&](int32_t sign, int32_t multiple) {
    return Digits::template combine<0>(sign, d, 0, d, multiple, p);
  };
  d = shifted(f.is_negative() ? -1 : 1, 0);
  while (!d.is_negative()) d = shifted(1, -1);
  while (d.is_negative()) d = shifted(1, 1);
  return d.template to_limbs<N>();
}

}  // namespace filprove::cuda
