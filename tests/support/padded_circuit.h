// A toy circuit that ends in identical sections, of which a witness may repeat the last, as a
// WindowPoSt's slots do.
#pragma once

#include "r1cs/gadgets.h"

namespace filprove::toy {

inline r1cs::Description padded_description(uint32_t sections, uint32_t distinct) {
  return [=](r1cs::Builder& builder) {
    const r1cs::Num shared = r1cs::allocate_public(builder, Fr(7));
    const auto describe = [&](r1cs::Builder& section, size_t i) {
      r1cs::Num value = r1cs::allocate_public(section, Fr(1000 + i));
      r1cs::allocate_boolean(section, {i % 4}, 2);
      for (int round = 0; round < 4; ++round) {
        value = r1cs::multiply(section, value, round % 2 == 0 ? value : shared);
      }
    };
    std::ignore = builder.finish_with(sections, r1cs::Sections::kIdentical, describe, distinct);
  };
}

inline std::shared_ptr<const r1cs::Circuit> padded_circuit(uint32_t sections) {
  return std::make_shared<r1cs::Circuit>(r1cs::record(padded_description(sections, 1)));
}

inline r1cs::Witness padded_witness(const r1cs::Circuit& circuit, uint32_t distinct) {
  Work work;
  return r1cs::fill(circuit, work, padded_description(circuit.padded.count, distinct));
}

}  // namespace filprove::toy
