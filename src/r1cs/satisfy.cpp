#include "r1cs/satisfy.h"

#include <tbb/parallel_for.h>

#include <mutex>

namespace filprove::r1cs {

std::optional<BrokenRow> first_broken_row(const Circuit& circuit, const Witness& witness,
                                          Work& work) {
  std::optional<BrokenRow> first;
  std::mutex first_mutex;
  tbb::parallel_for(size_t{0}, circuit.instances.size(), [&](size_t i) {
    constexpr size_t kInstancesPerCheckpoint = 64;
    if (i % kInstancesPerCheckpoint == 0) work.checkpoint();
    const Instance& instance = circuit.instances[i];
    const Template& shape = circuit.shape_of(instance);
    for (uint32_t row = 0; row < shape.rows(); ++row) {
      const auto value = [&](Side side) {
        return evaluate_row(circuit, witness, instance, side, row);
      };
      if (value(kA) * value(kB) == value(kC)) continue;
      const std::scoped_lock lock(first_mutex);
      if (!first || instance.first_row + row < first->row) {
        first = {instance.first_row + row, shape.name};
      }
      return;
    }
  });
  return first;
}

}  // namespace filprove::r1cs
