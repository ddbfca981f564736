#include "filecoin/statement.h"

#include <algorithm>

#include "filecoin/proof_kind.h"
#include "r1cs/satisfy.h"

namespace filprove::filecoin {

std::unique_ptr<Statement> parse(const Request& request) {
  return ProofKind::of(request.kind).parse(request);
}

void check(const Statement& statement, Work& work) {
  const CircuitId id = statement.circuit_id();
  const auto circuit = compiled_circuit(id);
  for (uint32_t partition = 0; partition < id.partitions(); ++partition) {
    work.progress("check", partition, id.partitions());
    const r1cs::Witness witness = statement.witness(partition, work);
    if (!std::ranges::equal(std::span(witness.inputs).subspan(1),
                            statement.public_inputs(partition))) {
      fail(Fault::kInput, "partition ", partition, ": the witness has the wrong public inputs");
    }
    if (const auto broken = r1cs::first_broken_row(*circuit, witness, work)) {
      fail(Fault::kInput, "partition ", partition, ": row ", broken->row, " (", broken->gadget,
           ") does not hold");
    }
  }
  work.progress("check", id.partitions(), id.partitions());
}

Request make_sample(CircuitId id, uint64_t seed, Work& work) {
  return ProofKind::of(id.kind).sample(id, seed, work);
}

}  // namespace filprove::filecoin
