#include "cuda/kernels/stash.h"

#include "cuda/arith/field.h"
#include "cuda/kernels/launch.h"

namespace filprove::cuda {
namespace {

// A thread for each half of a value, so that a warp writes whole lines, also over the link.
struct PutAside {
  FILPROVE_HOST_DEVICE void operator()(uint32_t half) const {
    if (Fr* place = stash.place(half / 2)) as<Quad>(place)[half % 2] = load(halves + half);
  }

  const Quad* halves;
  StashView stash;
};

struct Join {
  FILPROVE_HOST_DEVICE void operator()(uint32_t row) const {
    const Scalar stashed = load(as<Scalar>(stash.place(row)));
    const Scalar value = load(values + row);
    values[row] = multiplies ? stashed * value : stashed - value;
  }

  StashView stash;
  Scalar* values;
  bool multiplies;
};

}  // namespace

void enqueue_stash(Stream& stream, const Fr* values, uint32_t count, const StashView& stash) {
  launch<8>(stream, 2 * count, PutAside{as<Quad>(values), stash});
}

void enqueue_stash_times(Stream& stream, const StashView& stash, Fr* values, uint32_t count) {
  launch<8>(stream, count, Join{stash, as<Scalar>(values), true});
}

void enqueue_stash_minus(Stream& stream, const StashView& stash, Fr* values, uint32_t count) {
  launch<8>(stream, count, Join{stash, as<Scalar>(values), false});
}

}  // namespace filprove::cuda
