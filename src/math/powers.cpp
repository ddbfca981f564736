#include "math/powers.h"

#include "math/parallel.h"

namespace filprove {

void fill_reversed_powers(std::span<Fr> table, const Fr& base, const Fr& first) {
  table[0] = first;
  for (size_t filled = 1; filled < table.size(); filled *= 2) {
    const Fr step = base.pow(table.size() / (2 * filled));
    for_indices(filled, 4096, [&](size_t j) { table[filled + j] = table[j] * step; });
  }
}

}  // namespace filprove
