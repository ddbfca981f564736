// A sealed sector's public values, and the challenges that follow from them.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "filecoin/sector.h"

namespace filprove::filecoin::porep {

inline constexpr size_t kDrgParents = 6;  // in the same layer; the rest are in the layer before
inline constexpr size_t kParents = 14;
inline constexpr size_t kLabelParents = 37;  // the parents, repeated up to this count

// The miner's number in unsigned LEB128, padded with zeros.
Bytes32 prover_id(uint64_t miner);

// A registered seal proof that we can prove.
class SealType {
 public:
  enum class Family : uint8_t { kV1, kV1p1, kSynthetic };

  // Each throws kInput for an unknown type, and for a non-interactive one.
  explicit SealType(uint64_t number);
  static SealType from_name(std::string_view name);

  [[nodiscard]] uint64_t number() const { return number_; }
  [[nodiscard]] std::string name() const;
  [[nodiscard]] Family family() const { return Family(number_ / kSectorSizes.size()); }
  [[nodiscard]] const SectorSize& size() const { return SectorSize::of_proof_type(number_); }
  // The V1 type of this size, whose name every family uses as the key of its vanilla proofs.
  [[nodiscard]] SealType first_of_size() const { return SealType(size().ordinal); }

 private:
  uint64_t number_;
};

struct Challenge {
  uint64_t node = 0;
  std::array<uint64_t, kParents> parents{};
};

struct Seal {
  [[nodiscard]] Fr replica_id() const;
  // Only synthetic challenges depend on comm_r.
  [[nodiscard]] std::vector<Challenge> challenges(uint32_t partition) const;
  [[nodiscard]] std::vector<Fr> public_inputs(uint32_t partition) const;

  SealType type;
  uint64_t miner = 0;
  uint64_t sector = 0;
  Bytes32 ticket{};
  Bytes32 seed{};
  Fr comm_d;
  Fr comm_r;
};

}  // namespace filprove::filecoin::porep
