// The constants of the GPU's Poseidon, derived from those of math/poseidon.h.
//
// The kernel computes the same hash in another basis. With t the width and n = t - 1:
// - A full round's matrix is 1 / (t + i + j), so it has only 2 t - 1 different entries.
// - In the partial rounds, the n elements without an S-box are a linear system whose input is the
//   S-box's output y. In controllable canonical form its state is a shift register:
//       w[k + 1] = y[k] + sum of a[i] w[k - i],      x[k + 1] = y[k] / t + sum of c[i] w[k - i].
//   A dense matrix leads into that basis, and another out of it.
// - The S-box is homogeneous, so an element may carry any known factor. The factors left by
//   Montgomery's products are never removed, but go into the keys and the dense matrices.
#pragma once

#include <cstdint>
#include <span>

#include "base/portable.h"

namespace filprove::cuda {

// Where things are in the tables: first the matrices of constant_product.h, then the keys.
struct PoseidonLayout {
  // Matrices are applied in nine steps. The partial rounds come between kEntry and kExit.
  static constexpr uint32_t kEntry = 3;
  static constexpr uint32_t kExit = 4;
  static constexpr uint32_t kDigest = 8;

  [[nodiscard]] FILPROVE_HOST_DEVICE constexpr uint32_t width() const { return arity + 1; }
  [[nodiscard]] FILPROVE_HOST_DEVICE constexpr uint32_t partial_rounds() const {
    return arity == 2 ? 55 : 57;
  }
  // The weight of y[k] in x[k + 1]. With this one, x can carry the same factor in every round.
  [[nodiscard]] FILPROVE_HOST_DEVICE constexpr uint32_t gain() const {
    return width() * width() * width();
  }

  // a[i] and c[i], side by side.
  [[nodiscard]] FILPROVE_HOST_DEVICE constexpr uint32_t feedback() const {
    return (2 * width()) - 1;
  }
  // The first entry in a row of a step's matrix. Full rounds share theirs.
  [[nodiscard]] FILPROVE_HOST_DEVICE constexpr uint32_t row(uint32_t step, uint32_t i) const {
    if (step != kEntry && step != kExit && step != kDigest) return i;
    const uint32_t before = step == kDigest ? 2 : step - kEntry;
    return feedback() + (2 * arity) + (((before * width()) + i) * width());
  }
  [[nodiscard]] FILPROVE_HOST_DEVICE constexpr uint32_t matrices() const { return row(kDigest, 1); }

  // Key 0 is the output of the tag's first S-box. The next are added to the preimage.
  [[nodiscard]] FILPROVE_HOST_DEVICE constexpr uint32_t key(uint32_t step, uint32_t i) const {
    return ((step + 1) * width()) + i;
  }
  [[nodiscard]] FILPROVE_HOST_DEVICE constexpr uint32_t partial_key(uint32_t round) const {
    return key(kDigest, 1) + round;
  }

  uint32_t arity;
};

// For arity 2, 8 or 11. Computed on first use, and then kept.
std::span<const uint8_t> poseidon_tables(uint32_t arity);

}  // namespace filprove::cuda
