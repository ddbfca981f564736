// The five sector sizes, and the protocol's numbers for each.
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <string_view>

#include "r1cs/merkle.h"

namespace filprove::filecoin {

struct SectorSize {
  // Throws kUsage unless it is one of the five.
  static const SectorSize& of_bytes(uint64_t bytes);
  // Within each kind, the number of a proof type modulo 5 gives its size.
  static const SectorSize& of_proof_type(uint64_t type);

  [[nodiscard]] uint64_t nodes() const { return bytes / 32; }
  [[nodiscard]] unsigned index_bits() const { return std::countr_zero(nodes()); }
  [[nodiscard]] r1cs::TreeShape tree_d() const { return {r1cs::TreeHash::kSha256, index_bits()}; }
  // Tree C has this shape too.
  [[nodiscard]] r1cs::TreeShape tree_r() const { return {r1cs::TreeHash::kPoseidon, index_bits()}; }
  // Throws kInput unless `stated`, a request's sector size, is this one or 0.
  void confirm(uint64_t stated) const;

  uint32_t ordinal;
  uint64_t bytes;
  std::string_view id;    // in circuit ids
  std::string_view name;  // in the names of proof types
  uint32_t layers;
  uint32_t porep_partitions;
  uint32_t porep_challenges;  // in each partition
  uint32_t window_sectors;
  uint32_t snap_partitions;
  uint32_t snap_challenges;  // in each partition
};

inline constexpr std::array<SectorSize, 5> kSectorSizes = {{
    {0, uint64_t{2} << 10, "2k", "2KiB", 2, 1, 2, 2, 1, 10},
    {1, uint64_t{8} << 20, "8m", "8MiB", 2, 1, 2, 2, 4, 10},
    {2, uint64_t{512} << 20, "512m", "512MiB", 2, 1, 2, 2, 16, 86},
    {3, uint64_t{32} << 30, "32g", "32GiB", 11, 10, 18, 2349, 16, 86},
    {4, uint64_t{64} << 30, "64g", "64GiB", 11, 10, 18, 2300, 16, 86},
}};

}  // namespace filprove::filecoin
