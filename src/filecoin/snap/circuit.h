// The SnapDeals circuit: at each challenged node, new replica = old replica + data * rho.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "filecoin/merkle_proof.h"
#include "filecoin/sector.h"
#include "math/poseidon.h"

namespace filprove::filecoin::snap {

// A challenge is, from its low bits up: a path to an apex leaf of tree D, the choice of that leaf,
// and the number of the partition. The part of tree D above the apex leaves is hashed only once.
struct Layout {
  explicit Layout(const SectorSize& sector_size);

  [[nodiscard]] unsigned random_bits() const { return size->index_bits() - partition_bits; }
  [[nodiscard]] unsigned bits_below_apex() const { return random_bits() - apex_bits; }
  [[nodiscard]] unsigned challenges_per_digest() const;
  [[nodiscard]] unsigned digests() const;  // in each partition
  // How many of a node's high bits decide its rho.
  [[nodiscard]] unsigned rho_bits() const { return rho_bit_choices[chosen]; }

  const SectorSize* size;
  r1cs::TreeShape tree_r;
  r1cs::TreeShape tree_d;
  unsigned partition_bits;
  unsigned apex_bits = 7;
  // The circuit offers six values for rho_bits(), and a public input picks one.
  std::array<unsigned, 6> rho_bit_choices = {7, 8, 9, 10, 11, 12};
  unsigned chosen = 3;
};

struct Commitments {
  Fr comm_r_old;
  Fr comm_d_new;
  Fr comm_r_new;
};

struct ChallengeProof {
  MerkleProof old_replica;
  MerkleProof data;
  MerkleProof new_replica;
};

// One entry of a request.
struct PartitionProof {
  static PartitionProof blank(const Layout& layout);

  Fr comm_c;
  std::vector<Fr> apex_leaves;
  std::vector<ChallengeProof> challenges;
};

// The hash behind phi, rho and the challenges.
const Poseidon& randomness_hash();

// Throws kInput, naming the partition and the challenge, when the values do not satisfy it.
void describe(r1cs::Builder& builder, const Layout& layout, const Commitments& commitments,
              uint32_t partition, const PartitionProof& proof);
std::vector<Fr> public_inputs(const Layout& layout, const Commitments& commitments,
                              uint32_t partition);

}  // namespace filprove::filecoin::snap
