#include "cuda/kernels/key_points.h"

#include "cuda/arith/encoding.h"
#include "cuda/kernels/launch.h"

namespace filprove::cuda {
namespace {

FILPROVE_HOST_DEVICE int32_t digit_of(const Scalar::Integer& integer, const Windows& windows,
                                      uint32_t window) {
  return windows.digit_of_words(window, [&](uint32_t i) { return integer[static_cast<int>(i)]; });
}

template <class F>
struct Multiples {
  FILPROVE_HOST_DEVICE void operator()(uint32_t i) const {
    const Scalar::Integer integer = load(scalars + i).integer();
    Xyzz<F> sum{};
    FILPROVE_ROLLED
    for (uint32_t window = 0; window < windows.count; ++window) {
      const int32_t digit = digit_of(integer, windows, window);
      if (digit == 0) continue;
      AffinePoint<F> term =
          load(table + (window << (windows.widest() - 1)) + (digit < 0 ? -digit : digit) - 1);
      if (digit < 0) term.y = -term.y;
      sum += term;
    }
    out[i] = encoded(Xyzz<F>::to_affine(sum));
  }

  const AffinePoint<F>* table;
  Windows windows;
  const Scalar* scalars;
  AffinePoint<F>* out;
};

}  // namespace

template <class Group>
void enqueue_multiples(Stream& stream, const Affine<Group>* table, const Windows& windows,
                       const Fr* scalars, uint32_t count, Affine<Group>* out) {
  using Point = AffinePoint<FieldOf<Group>>;
  launch<curve_blocks(sizeof(Point))>(
      stream, count,
      Multiples<FieldOf<Group>>{as<Point>(table), windows, as<Scalar>(scalars), as<Point>(out)});
}
template void enqueue_multiples(Stream&, const G1Affine*, const Windows&, const Fr*, uint32_t,
                                G1Affine*);
template void enqueue_multiples(Stream&, const G2Affine*, const Windows&, const Fr*, uint32_t,
                                G2Affine*);

}  // namespace filprove::cuda
