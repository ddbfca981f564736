#include "cuda/kernels/decode.h"

#include "cuda/arith/encoding.h"
#include "cuda/kernels/launch.h"

namespace filprove::cuda {
namespace {

// The curves' b is 4, and 4 + 4i.
template <class F>
FILPROVE_HOST_DEVICE F curve_constant() {
  const Fp two = Fp::one() + Fp::one();
  if constexpr (std::is_same_v<F, Fp>) {
    return two + two;
  } else {
    return {two + two, two + two};
  }
}

template <class F>
struct Decode {
  FILPROVE_HOST_DEVICE void operator()(uint32_t i) const {
    AffinePoint<F> bytes = load(points + i);
    const uint32_t flags = first_word(bytes.x) & kFlags;
    first_word(bytes.x) ^= flags;
    const AffinePoint<F> point{decoded(bytes.x), decoded(bytes.y)};
    points[i] = point;
    if (bad == nullptr) return;
    const F excess = point.y.square() - point.x.square() * point.x - curve_constant<F>();
    const bool is_identity = flags == kIdentityFlag && point.x.is_zero() && point.y.is_zero();
    if (!is_identity && (flags != 0 || !excess.is_zero())) *bad = i + 1;
  }

  AffinePoint<F>* points;
  uint32_t* bad;
};

}  // namespace

// NOLINTNEXTLINE(readability-non-const-parameter): the kernel writes through `bad`
void enqueue_decode(Stream& stream, std::byte* points, uint32_t count, uint32_t point_bytes,
                    uint32_t* bad) {
  if (point_bytes == sizeof(AffinePoint<Fp>)) {
    launch(stream, count, Decode<Fp>{as<AffinePoint<Fp>>(points), bad});
  } else {
    launch(stream, count, Decode<Fp2>{as<AffinePoint<Fp2>>(points), bad});
  }
}

}  // namespace filprove::cuda
