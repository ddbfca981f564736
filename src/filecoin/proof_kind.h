// What each kind of proof supplies. The folders porep/, post/ and snap/ define one each.
#pragma once

#include <memory>
#include <string>

#include "filecoin/statement.h"
#include "r1cs/builder.h"

namespace filprove::filecoin {

struct ProofKind {
  static const ProofKind& of(Kind kind);

  uint32_t (*partitions)(CircuitId id);
  // Describes one partition's circuit on blank values.
  void (*describe)(r1cs::Builder& builder, CircuitId id);
  // As filecoin::parse, but `work` may stop it.
  std::unique_ptr<Statement> (*parse)(const Request& request, Work& work);
  Request (*sample)(CircuitId id, uint64_t seed, Work& work);
};

template <class Parsed>
std::unique_ptr<Statement> parse_as(const Request& request, Work& /*work*/) {
  return std::make_unique<Parsed>(request);
}

extern const ProofKind kPorepKind;
extern const ProofKind kPostKind;  // both WindowPoSt and WinningPoSt
extern const ProofKind kSnapKind;

// A 32-byte field of a request. Throws kInput, naming `field`, unless it is a field element.
Fr element_field(std::string_view bytes, std::string_view field);
std::string bytes_of(const Fr& element);

// Throws kInput for the first of a partition's faulty challenges, if there is one.
void reject_challenges(const r1cs::Faults& faults, uint32_t partition);

}  // namespace filprove::filecoin
