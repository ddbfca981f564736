// What samples are made from: Merkle trees of any size that are cheap to hash.
#pragma once

#include <cstdint>
#include <map>
#include <random>
#include <vector>

#include "filecoin/merkle_proof.h"

namespace filprove::filecoin {

inline constexpr uint64_t kSampleMiner = 1000;

// A seeded generator, which is not cryptographically secure.
class SampleRandom {
 public:
  explicit SampleRandom(uint64_t seed) : engine_(seed) {}

  uint64_t integer() { return engine_(); }
  uint64_t sector_number() { return 1 + (integer() % 1'000'000); }
  // 254 bits.
  Fr element() { return Fr::from_limbs({integer(), integer(), integer(), integer() >> 2}); }

 private:
  std::mt19937_64 engine_;
};

// A tree is cheap if it is sparse or periodic. In a sparse one only a few leaves are given, and a
// subtree without any is a random value. In a periodic one a leaf depends only on the bits of its
// index that are in a mask.
class SampleTree {
 public:
  using Nodes = std::map<uint64_t, Fr>;  // by the masked index of the first leaf below each
  static constexpr uint64_t kSparse = UINT64_MAX;

  // A random leaf for each index within `mask`.
  static Nodes periodic_leaves(uint64_t mask, SampleRandom& random);

  SampleTree(r1cs::TreeShape shape, uint64_t mask, Nodes leaves, SampleRandom& random);

  [[nodiscard]] const Fr& root() const { return rows_.back().at(0); }
  // The node `height` levels above the leaves whose first leaf has this index.
  [[nodiscard]] const Fr& node(size_t height, uint64_t index) const {
    return rows_[height].at(index & mask_);
  }
  // In a sparse tree, the leaf must be one that was given.
  [[nodiscard]] MerkleProof open(uint64_t index) const;

 private:
  r1cs::TreeShape shape_;
  uint64_t mask_;
  std::vector<Nodes> rows_;
};

}  // namespace filprove::filecoin
