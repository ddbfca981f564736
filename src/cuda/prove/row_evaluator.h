// Evaluates rows from a witness whose field elements may not all fit on the device. It then takes
// the instances a slab at a time, each with the field elements that it reads.
#pragma once

#include <functional>
#include <initializer_list>

#include "cuda/kernels/rows.h"
#include "cuda/key/circuit_tables.h"
#include "r1cs/witness.h"

namespace filprove::cuda {

class RowEvaluator {
 public:
  // With `on_device`, all of the witness is there already. Otherwise it goes into the arena.
  RowEvaluator(Step& step, const r1cs::Circuit& circuit, const CircuitTables& tables,
               const r1cs::Witness& witness, const WitnessView* on_device, Arena arena);

  // For kernels that read only the witness's bits.
  [[nodiscard]] RowRange all_rows() const { return rows_of(0, circuit_.instances.size()); }
  void for_slabs(const std::function<void(RowRange)>& enqueue);
  // As the arguments of enqueue_rows.
  struct Target {
    r1cs::Side side;
    Fr* out;
    int8_t* codes = nullptr;
  };
  // Over the whole domain.
  void evaluate(std::initializer_list<Target> targets);

 private:
  [[nodiscard]] RowRange rows_of(uint32_t first_instance, uint32_t end) const;
  // Uploads the field elements of as many instances as fit, and returns the one after them.
  uint32_t bring_slab(uint32_t begin);

  Step& step_;
  const r1cs::Circuit& circuit_;
  const CircuitTables& tables_;
  const r1cs::Witness& witness_;
  WitnessView view_;
  Fr* fields_ = nullptr;  // null if there is nothing to upload
  uint64_t capacity_ = 0;
  uint32_t held_end_ = 0;
  Event fields_vacated_;  // when the stream has last read them
};

}  // namespace filprove::cuda
