// Montgomery's reduction, a limb at a time, with the rows of a product added on the way.
#pragma once

#include "cuda/arith/limbs.h"

namespace filprove::cuda {

// A sum that row i makes divisible by 2^(32 (i + 1)). As in Columns, products go to two
// accumulators by the parity of their first limb. The multiplicands and the modulus together must
// be below the radix, so that a row never carries out of its top limb.
template <class Modulus, int N = Modulus::kLimbs>
class MontgomerySum {
 public:
  // The scalar field's modulus ends in the limbs 1 and B - 1, where B = 2^32. For a low limb t,
  // take m = B - 1 - t. Then t + m (B^2 - B + 1) = t B + m B^2 - (B - 1)^2, which needs no
  // multiplier. Over all rows the constants cancel but for B - 1 at either end.
  static constexpr bool kSparse = Modulus::kMinusInverse == ~0U;
  // By how much result() is too large.
  static constexpr uint32_t kExcess = kSparse ? ~0U : 0;

  MontgomerySum() = default;
  FILPROVE_HOST_DEVICE explicit MontgomerySum(const Limbs<N>& start) : starts_empty_(false) {
    FILPROVE_UNROLL
    for (int i = 0; i < N; ++i) by_parity_[0][i] = start[i];
  }

  // Adds factor * a at limb i, the current row.
  FILPROVE_HOST_DEVICE void add_row(int i, const Limbs<N>& a, uint32_t factor) {
    if (starts_empty_) {
      FILPROVE_UNROLL
      for (int j = 0; j < N; ++j) {
        const uint64_t product = (uint64_t{a[j]} * factor) + (j == 0 ? kExcess : 0);
        by_parity_[j % 2][j] = static_cast<uint32_t>(product);
        by_parity_[j % 2][j + 1] = static_cast<uint32_t>(product >> 32);
      }
      starts_empty_ = false;
      return;
    }
    Chain odd = gather(i);
    add_alternate(odd, i, a, 1, factor);
    FILPROVE_ASSERT(!odd.carries());
    add_even(i, a, 0, factor);
  }

  // Ends row i.
  FILPROVE_HOST_DEVICE void reduce_row(int i) {
    const Limbs<N> p = Modulus::modulus();
    Chain odd = gather(i);
    const uint32_t low = by_parity_[i % 2][i];
    const uint32_t m = kSparse ? ~low : low * Modulus::kMinusInverse;
    if (kSparse) {
      Limbs<2 * N>& next = by_parity_[1 - (i % 2)];
      next[i + 1] = odd.add(next[i + 1], low);
      next[i + 2] = odd.add(next[i + 2], m);
    }
    add_alternate(odd, i, p, kSparse ? 3 : 1, m);
    FILPROVE_ASSERT(!odd.carries());
    add_even(i, p, kSparse ? 2 : 0, m);
    gathered_ = false;
  }

  // The sum divided by 2^(32 kRows), after that many rows.
  template <int kRows = N>
  [[nodiscard]] FILPROVE_HOST_DEVICE Limbs<N> result() const {
    return slice<kRows, N>(by_parity_[0]) + slice<kRows, N>(by_parity_[1]);
  }

 private:
  // Brings all of limb i into one accumulator. The carry belongs to the row's odd limbs.
  FILPROVE_HOST_DEVICE Chain gather(int i) {
    Chain odd;
    uint32_t& low = by_parity_[i % 2][i];
    if (!gathered_) low = odd.add(low, by_parity_[1 - (i % 2)][i]);
    gathered_ = true;
    return odd;
  }

  FILPROVE_HOST_DEVICE void add_alternate(Chain& chain, int i, const Limbs<N>& a, int first,
                                          uint32_t factor) {
    Limbs<2 * N>& sum = by_parity_[(i + first) % 2];
    FILPROVE_UNROLL
    for (int j = first; j < N; j += 2) chain.add_product(sum[i + j], sum[i + j + 1], a[j], factor);
  }

  FILPROVE_HOST_DEVICE void add_even(int i, const Limbs<N>& a, int first, uint32_t factor) {
    Chain even;
    add_alternate(even, i, a, first, factor);
    uint32_t& top = by_parity_[1 - (i % 2)][i + N];
    top = even.add(top, 0);
    FILPROVE_ASSERT(!even.carries());
  }

  std::array<Limbs<2 * N>, 2> by_parity_{};
  bool starts_empty_ = true;
  bool gathered_ = true;
};

// a b / radix + kExcess modulo p. Less that excess, it is below a b / radix + p.
template <class Modulus, int N>
FILPROVE_HOST_DEVICE Limbs<N> montgomery_product(const Limbs<N>& a, const Limbs<N>& b) {
  MontgomerySum<Modulus> sum;
  FILPROVE_UNROLL
  for (int i = 0; i < N; ++i) {
    sum.add_row(i, a, b[i]);
    sum.reduce_row(i);
  }
  return sum.result();
}

// t / radix modulo p. It is at most t / radix + p, which must be below the radix.
template <class Modulus, int N = Modulus::kLimbs>
FILPROVE_HOST_DEVICE Limbs<N> montgomery_reduce(const Limbs<2 * Modulus::kLimbs>& t) {
  static_assert(!MontgomerySum<Modulus>::kSparse);
  MontgomerySum<Modulus> sum(slice<0, N>(t));
  FILPROVE_UNROLL
  for (int i = 0; i < N; ++i) sum.reduce_row(i);
  return sum.result() + slice<N, N>(t);
}

}  // namespace filprove::cuda
