// What a caller wants proved: SubmitProofRequest, without the fields that only schedule it.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace filprove::filecoin {

// The proofs are numbered as ProofKind in the gRPC service. kTrees, the building of a sector's
// trees, is a kind of job but not of proof: it has names, and is not among all_kinds().
enum class Kind : uint8_t { kPorep = 1, kSnap, kWindowPost, kWinningPost, kTrees };

// The strings hold raw bytes, not text.
struct Request {
  Kind kind = Kind::kPorep;
  uint64_t sector_size = 0;  // 0 when the caller does not say
  uint64_t registered_proof = 0;
  std::string vanilla_proof;
  std::vector<std::string> vanilla_proofs;
  uint64_t sector_number = 0;
  uint64_t miner_id = 0;
  std::string randomness;
  uint32_t partition_index = 0;
  std::string comm_r_old;
  std::string comm_r_new;
  std::string comm_d_new;

  bool operator==(const Request&) const = default;
};

}  // namespace filprove::filecoin
