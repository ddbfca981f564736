// The derived key's file. Versions 1 and 2 differ only in what L holds: see row_offsets.h.
//
//   bytes  0-15   "filprove-derived"
//   bytes 16-19   the version, big-endian
//   bytes 20-51   the digest of the source key's verifying key, in hex
//   bytes 52-83   the checksum in hex: the digest of the digests of each 4 MiB of points
//   bytes 84-127  zero
//   then uncompressed G1 points: H for each element of the domain, L for each aux variable, and L
//   for each input. Version 3 has the sets of suffix_sums.h instead, each with its points of L, of
//   A and of B in G2.
#pragma once

#include <filesystem>
#include <string>

#include "base/file.h"
#include "base/work.h"
#include "groth16/backend.h"

namespace filprove::groth16 {

inline constexpr std::string_view kDerivedMagic = "filprove-derived";
inline constexpr uint64_t kDerivedHeaderBytes = 128;
inline constexpr uint32_t kSuffixSumsVersion = 3;

uint64_t derived_file_bytes(const r1cs::Circuit& circuit, uint32_t version);
// Of the kind that is made today.
uint64_t derived_file_bytes(const r1cs::Circuit& circuit);

// The digest of the digests of each 4 MiB.
std::string points_checksum(std::span<const uint8_t> points);

// The header for a file that has all its points. Whatever follows them is ignored.
std::string derived_header(const InputFile& file, const ProvingKey& source, uint32_t version,
                           Work& work);

// Call when all points are written: adds the header and commits the file.
void seal_derived_file(OutputFile& file, const VerifyingKey& source, uint32_t version, Work& work);

// Throws kKey unless the file has its full length and was made from this key. Gives its version.
uint32_t check_derived_header(const InputFile& file, const ProvingKey& source);
// Throws kKey unless the points have the header's checksum.
void check_derived_points(const InputFile& file, Work& work);

}  // namespace filprove::groth16
