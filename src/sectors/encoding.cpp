#include "sectors/encoding.h"

#include <algorithm>

#include "filecoin/snap/circuit.h"

namespace filprove::sectors {

Encoding::Encoding(const Job& job, const Fr& comm_d) {
  if (job.task != Job::Task::kUpdate) return;
  // The test sizes go with the smallest.
  const bool is_small = job.shape.bytes() < filecoin::kSectorSizes[1].bytes;
  const unsigned rho_bits =
      filecoin::snap::Layout(filecoin::kSectorSizes[is_small ? 0 : 1]).rho_bits();
  region_bits_ = std::countr_zero(job.shape.nodes) - rho_bits;
  const Poseidon& hash = filecoin::snap::randomness_hash();
  const Fr phi = hash.hash(std::array{comm_d, job.comm_r_old});
  for (uint64_t region = 0; region < uint64_t{1} << rho_bits; ++region) {
    rhos_.push_back(hash.hash(std::array{phi, Fr(region)}));
  }
}

// The map is linear, so nodes can pass for Montgomery forms without being converted.
void Encoding::apply(uint64_t first, std::span<const Node> key, std::span<Node> data) const {
  for (size_t i = 0; i < data.size(); ++i) {
    auto& value = reinterpret_cast<Fr&>(data[i]);
    if (!rhos_.empty()) value *= rhos_[(first + i) >> region_bits_];
    value += reinterpret_cast<const Fr&>(key[i]);
  }
}

}  // namespace filprove::sectors
