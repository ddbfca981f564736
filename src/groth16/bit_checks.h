// The rows (1 - x) * x = 0, from which a derived key takes the 1: see derived_key.h.
#pragma once

#include <span>

#include "groth16/transpose.h"
#include "math/digits.h"
#include "math/ntt.h"

namespace filprove::groth16 {

// Part of the derived key's format: keys and provers must agree on it.
bool checks_a_bit(const r1cs::Template& shape, uint32_t row);

// Those rows, among the whole domain.
r1cs::Bitmap bit_checks(const r1cs::Circuit& circuit);

// Adds to the bases of the variables what stands for the sum of b'_i h[i] over those rows, and
// destroys `h`. T is a point or its logarithm.
template <class T>
void fold_bit_checks(const r1cs::Circuit& circuit, std::span<T> h, T* aux, T* inputs) {
  constexpr size_t kPiece = (1 << 15) / sizeof(T);
  const r1cs::Bitmap rows = bit_checks(circuit);
  for_indices(h.size(), kPiece, [&](size_t i) {
    if (!rows.test(i)) h[i] = T();
  });
  // The map from b to b', transposed.
  const unsigned log_size = circuit.log_domain();
  const Fr root = Fr::root_of_unity(log_size);
  const Fr over_size = Fr(h.size()).inverse();
  Ntt(root, log_size).to_reversed(h);
  for_indices(h.size(), kPiece,
              [&](size_t j) { h[j] = h[j] * (Fr(reverse_bits(j, log_size)) * over_size); });
  Ntt(root.inverse(), log_size).from_reversed(h);
  add_transposed(circuit, r1cs::kB, h.data(), aux, inputs);
}

}  // namespace filprove::groth16
