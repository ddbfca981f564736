// PoSt's vanilla proofs, read straight from sealed sectors.
#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "base/work.h"
#include "filecoin/request.h"
#include "math/fr.h"

namespace filprove::sectors {

struct Replica {
  uint64_t number = 0;
  Fr comm_r;
  std::filesystem::path cache;
  std::filesystem::path sealed;
};

struct VanillaProofs {
  std::vector<filecoin::Request> partitions;  // empty if there are faults
  std::map<uint64_t, std::string> faults;     // the causes, by sector number
};

// `post` gives the kind, proof type, miner and randomness. The sectors fill partitions in the order
// of their numbers. A sector whose files cannot answer its challenges is a fault. Throws kInput if
// the request itself is wrong.
VanillaProofs read_vanilla_proofs(const filecoin::Request& post, std::vector<Replica> replicas,
                                  Work& work);

}  // namespace filprove::sectors
