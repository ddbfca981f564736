#include "cuda/key/circuit_tables.h"

#include <algorithm>

#include "cuda/key/domain_tables.h"
#include "cuda/key/row_tables.h"

namespace filprove::cuda {
namespace {

std::vector<uint32_t> lowest_fields(const r1cs::Circuit& circuit) {
  std::vector<uint32_t> lowest(circuit.instances.size());
  r1cs::Variable variable = circuit.aux;
  for (size_t i = lowest.size(); i-- > 0;) {
    const r1cs::Instance& instance = circuit.instances[i];
    // Inputs are numbered above all aux variables, so they never count.
    variable = std::min(variable, instance.first_aux);
    for (uint32_t local = 0; local < circuit.shape_of(instance).borrowed; ++local) {
      variable = std::min(variable, circuit.wires[instance.first_wire + local]);
    }
    lowest[i] = circuit.is_field.rank(variable);
  }
  return lowest;
}

}  // namespace

CircuitTables::CircuitTables(const r1cs::Circuit& circuit, uint32_t derived_version, Step* step,
                             Arena& arena)
    : domain(place_domain(circuit.log_domain(), step, arena)) {
  TableUpload upload(step, arena);
  view = place_circuit(upload, circuit, derived_version);
  members[groth16::kL] = {nullptr, view.is_field};
  for (const groth16::Query query : {groth16::kA, groth16::kB2}) {
    const r1cs::Bitmap& all = *groth16::query_members(circuit, query);
    members[query].all = upload.copy(all.words());
    if (!groth16::is_mostly_bits(circuit)) continue;
    members[query].fields = upload.make<r1cs::BitmapWord>(
        all.words().size(), [&](auto& words) { all.intersect(circuit.is_field, words); });
  }
  if (step != nullptr) lowest_field = lowest_fields(circuit);
}

uint64_t CircuitTables::bytes(const r1cs::Circuit& circuit) {
  Arena counter;
  const CircuitTables tables(circuit, 0, nullptr, counter);
  return counter.used();
}

}  // namespace filprove::cuda
