// Number-theoretic transforms in place, on all threads, without scaling and without reordering.
//
// For a root p of order n, both directions compute out_k = sum_i in_i * p^(ik). They differ in
// which of the two arrays stands in bit-reversed order.
#pragma once

#include <oneapi/tbb/parallel_invoke.h>

#include <span>

#include "base/pages.h"
#include "math/fr.h"
#include "math/parallel.h"
#include "math/powers.h"

namespace filprove {

class Ntt {
 public:
  // For n = 2^log_size, at least 2.
  Ntt(const Fr& root, unsigned log_size) : twiddles_(size_t{1} << (log_size - 1)) {
    fill_reversed_powers(twiddles_, root);
  }

  // T is a field element or a point.
  template <class T>
  void to_reversed(std::span<T> values) const {
    transform<true>(values, 0);
  }
  template <class T>
  void from_reversed(std::span<T> values) const {
    transform<false>(values, 0);
  }

 private:
  // Block j of any level holds a polynomial modulo X^size - twiddle[j]^2, and splits into its
  // remainders modulo X^(size/2) -+ twiddle[j]. The other direction is the transposed network.
  template <bool kToReversed, class T>
  void transform(std::span<T> values, size_t block) const {
    constexpr size_t kSerial = (1 << 17) / sizeof(T);
    const size_t half = values.size() / 2;
    if (half == 0) return;
    if (kToReversed) butterflies<true>(values, block, kSerial);
    const auto low = [&] { transform<kToReversed>(values.first(half), 2 * block); };
    const auto high = [&] { transform<kToReversed>(values.last(half), (2 * block) + 1); };
    if (half >= kSerial) {
      tbb::parallel_invoke(low, high);
    } else if (half > 1) {
      low();
      high();
    }
    if (!kToReversed) butterflies<false>(values, block, kSerial);
  }

  template <bool kToReversed, class T>
  void butterflies(std::span<T> values, size_t block, size_t piece) const {
    const size_t half = values.size() / 2;
    const Fr& twiddle = twiddles_[block];
    for_indices(half, piece, [&](size_t i) {
      T& low = values[i];
      T& high = values[half + i];
      if (kToReversed) {
        const T product = block == 0 ? high : high * twiddle;
        high = low - product;
        low += product;
      } else {
        const T difference = low - high;
        low += high;
        high = block == 0 ? difference : difference * twiddle;
      }
    });
  }

  Pages<Fr> twiddles_;  // root^reverse(j), for j below n / 2
};

}  // namespace filprove
