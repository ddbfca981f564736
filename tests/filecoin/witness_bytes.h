// A witness in the form in which the oracle writes one.
#pragma once

#include <span>
#include <vector>

#include "r1cs/witness.h"

namespace filprove::filecoin {

// Gives `sink` the inputs and then the aux variables, 32 little-endian bytes each, in pieces.
template <class Sink>
void stream_witness(const r1cs::Circuit& circuit, const r1cs::Witness& witness, Sink sink) {
  constexpr size_t kValuesPerPiece = 4096;
  std::vector<Bytes32> piece;
  const auto flush = [&] {
    sink(std::span(reinterpret_cast<const uint8_t*>(piece.data()), sizeof(Bytes32) * piece.size()));
    piece.clear();
  };
  for (const Fr& input : witness.inputs) piece.push_back(input.to_bytes());
  for (uint32_t aux = 0; aux < circuit.aux; ++aux) {
    if (piece.size() >= kValuesPerPiece) flush();
    piece.push_back(circuit.is_field.test(aux) ? witness.value(circuit, aux).to_bytes()
                                               : Bytes32{witness.bit(aux)});
  }
  flush();
}

}  // namespace filprove::filecoin
