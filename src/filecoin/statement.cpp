#include "filecoin/statement.h"

#include <algorithm>

#include "filecoin/proof_kind.h"
#include "r1cs/satisfy.h"

namespace filprove::filecoin {

std::unique_ptr<Statement> parse(const Request& request) {
  Work work;
  return ProofKind::of(request.kind).parse(request, work);
}

void Statement::fill_witness(uint32_t partition, r1cs::Witness& out, Work& work,
                             const std::function<void(uint32_t)>& /*advanced*/) const {
  out = witness(partition, work);
}

void Statement::check_partition(uint32_t partition, Work& work) const {
  const r1cs::Witness filled = witness(partition, work);
  require_rows(*compiled_circuit(circuit_id()), filled, public_inputs(partition), partition, work);
}

void Statement::require_rows(const r1cs::Circuit& circuit, const r1cs::Witness& witness,
                             std::span<const Fr> inputs, uint32_t partition, Work& work) {
  if (!std::ranges::equal(std::span(witness.inputs).subspan(1), inputs)) {
    fail(Fault::kInput, "partition ", partition, ": the witness has the wrong public inputs");
  }
  if (const auto broken = r1cs::first_broken_row(circuit, witness, work)) {
    fail(Fault::kInput, "partition ", partition, ": row ", broken->row, " (", broken->gadget,
         ") does not hold");
  }
}

void check(const Statement& statement, Work& work) {
  const CircuitId id = statement.circuit_id();
  for (uint32_t partition = 0; partition < id.partitions(); ++partition) {
    work.progress("check", partition, id.partitions());
    statement.check_partition(partition, work);
  }
  work.progress("check", id.partitions(), id.partitions());
}

Request make_sample(CircuitId id, uint64_t seed, Work& work) {
  return ProofKind::of(id.kind).sample(id, seed, work);
}

}  // namespace filprove::filecoin
