// How a sector's data becomes its replica.
#pragma once

#include <vector>

#include "sectors/job.h"

namespace filprove::sectors {

// Sealing gives key + data, where the key is the last layer. SnapDeals gives key + data * rho,
// where rho depends on the high bits of the node's number.
class Encoding {
 public:
  Encoding(const Job& job, const Fr& comm_d);

  // Turns the data from node `first` on into the replica.
  void apply(uint64_t first, std::span<const Node> key, std::span<Node> data) const;

 private:
  unsigned region_bits_ = 0;
  std::vector<Fr> rhos_;
};

}  // namespace filprove::sectors
