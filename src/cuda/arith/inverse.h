// Modular division by the division steps of Bernstein and Yang, "Fast constant-time gcd computation
// and modular inversion". All lanes of a warp take the same path, and it costs about 30 field
// products where Fermat's power costs 450.
#pragma once

#include "cuda/arith/limbs.h"

namespace filprove::cuda {
namespace divsteps {

constexpr int kBits = 30;
constexpr uint32_t kMask = (1U << kBits) - 1;

// One instruction on a GPU. The compiler takes four when it knows that a factor is not negative.
FILPROVE_HOST_DEVICE void add_product(int64_t& sum, int32_t a, int32_t b) {
#ifdef __CUDA_ARCH__
  asm("mad.wide.s32 %0, %1, %2, %0;" : "+l"(sum) : "r"(a), "r"(b));
#else
  sum += int64_t{a} * b;
#endif
}

// A signed integer in base 2^30. Only the top digit may be negative.
template <int M>
struct Digits {
  template <int N>
  static FILPROVE_HOST_DEVICE Digits of(const Limbs<N>& limbs) {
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
  [[nodiscard]] FILPROVE_HOST_DEVICE Limbs<N> to_limbs() const {
    Limbs<N> limbs;
    FILPROVE_UNROLL
    for (int i = 0; i < N; ++i) {
      const int first = i * 32 / kBits;
      const auto run = static_cast<uint64_t>(digit[first] + (int64_t{digit[first + 1]} << kBits));
      limbs[i] = static_cast<uint32_t>(run >> (i * 32 % kBits));
    }
    return limbs;
  }

  [[nodiscard]] FILPROVE_HOST_DEVICE bool is_negative() const { return digit[M - 1] < 0; }
  [[nodiscard]] FILPROVE_HOST_DEVICE bool is_zero() const {
    int32_t any = 0;
    FILPROVE_UNROLL
    for (int i = 0; i < M; ++i) any |= digit[i];
    return any == 0;
  }

  // The sum of these terms, divided by 2^(30 kDropped), which must be exact.
  struct Term {
    int32_t factor;
    const Digits& value;
  };
  template <int kDropped, class... Terms>
  static FILPROVE_HOST_DEVICE Digits combine(const Terms&... terms) {
    Digits result;
    int64_t sum = 0;
    FILPROVE_UNROLL
    for (int i = 0; i < M + kDropped; ++i) {
      if (i < M) (add_product(sum, terms.factor, terms.value.digit[i]), ...);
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
FILPROVE_HOST_DEVICE Transition advance(int32_t& lead, uint32_t f, uint32_t g) {
  Transition t;
  // Products with 0, 1 and -1 stand for the branches. They wrap around, like f and g.
  const auto add = [](auto& to, uint32_t factor, uint32_t value) { to += factor * value; };
  FILPROVE_ROLLED
  for (int group = 0; group < kBits; group += 6) {
    FILPROVE_UNROLL
    for (int step = 0; step < 6; ++step) {
      const uint32_t odd = g & 1;
      const uint32_t swap = lead > 0 ? odd : 0;
      const uint32_t sign = odd - (2 * swap);
      add(g, sign, f);
      add(t.q, sign, t.u);
      add(t.r, sign, t.v);
      add(f, swap, g);
      add(t.u, swap, t.q);
      add(t.v, swap, t.r);
      t.u *= 2;
      t.v *= 2;
      lead = 2 + (swap != 0 ? -lead : lead);
      g >>= 1;
    }
  }
  return t;
}

}  // namespace divsteps

// radix^2 / x modulo the prime, which inverts a Montgomery form. Zero for zero.
template <class Modulus, int N = Modulus::kLimbs>
FILPROVE_OUT_OF_LINE Limbs<N> montgomery_inverse(Limbs<N> x) {
  using Digits = divsteps::Digits<(N * 32 / divsteps::kBits) + 1>;
  using Term = typename Digits::Term;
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
    return Digits::template combine<1>(Term{u, d}, Term{v, e}, Term{multiple, p});
  };
  int32_t lead = 1;
  FILPROVE_ROLLED
  while (!g.is_zero()) {
    const divsteps::Transition t = divsteps::advance(lead, f.digit[0], g.digit[0]);
    const Digits next_d = modular(t.u, t.v);
    e = modular(t.q, t.r);
    d = next_d;
    const Digits next_f = Digits::template combine<1>(Term{t.u, f}, Term{t.v, g});
    g = Digits::template combine<1>(Term{t.q, f}, Term{t.r, g});
    f = next_f;
  }
  // f is 1 or -1. Bring the result below zero, and then up into [0, p).
  const auto shifted = [&](int32_t sign, int32_t multiple) {
    return Digits::template combine<0>(Term{sign, d}, Term{multiple, p});
  };
  d = shifted(f.is_negative() ? -1 : 1, 0);
  while (!d.is_negative()) d = shifted(1, -1);
  while (d.is_negative()) d = shifted(1, 1);
  return d.template to_limbs<N>();
}

}  // namespace filprove::cuda
