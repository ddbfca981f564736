// The part of bincode 1.x in which PoSt and SnapDeals vanilla proofs are written.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "filecoin/merkle_proof.h"

namespace filprove::filecoin {

// Every method throws kInput, naming the byte, when the data is not what it asks for.
class BincodeReader {
 public:
  explicit BincodeReader(std::string_view bytes) : bytes_(bytes) {}

  uint64_t integer(size_t bytes = sizeof(uint64_t));
  Fr element();
  // The length of a list, which the proof type fixes. No length that is read sizes an allocation.
  void list_of(uint64_t length, std::string_view items);
  MerkleProof merkle_proof(const r1cs::TreeShape& tree);
  void end() const;

 private:
  std::string_view take(size_t count);

  std::string_view bytes_;
  size_t position_ = 0;
};

class BincodeWriter {
 public:
  void integer(uint64_t value, size_t bytes = sizeof(uint64_t));
  void element(const Fr& value);
  void merkle_proof(const r1cs::TreeShape& tree, const MerkleProof& proof);
  std::string finish() && { return std::move(bytes_); }

 private:
  std::string bytes_;
};

}  // namespace filprove::filecoin
