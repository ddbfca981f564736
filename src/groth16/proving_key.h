// An open .params file, checked against its circuit. The long arrays stay in the file.
#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "base/file.h"
#include "base/work.h"
#include "groth16/verifying_key.h"
#include "r1cs/circuit.h"

namespace filprove::groth16 {

// The five arrays of bases, in the file's order. Back ends see only the part of each that belongs
// to aux variables (for H, to the quotient); the prover adds the public inputs' share.
enum Query : uint8_t { kH, kL, kA, kB1, kB2 };
inline constexpr std::array<Query, 5> kQueries = {kH, kL, kA, kB1, kB2};
// Those that a proof reads: see Blinding in prover.h.
inline constexpr std::array<Query, 4> kProvingQueries = {kH, kL, kA, kB2};

constexpr uint64_t point_bytes(Query query) {
  return query == kB2 ? G2Affine::kBytes : G1Affine::kBytes;
}
// The number of points that a back end sees in the official key of a circuit.
uint32_t query_size(const r1cs::Circuit& circuit, Query query);
// The aux variables that have a point in the query; null when all have.
const r1cs::Bitmap* query_members(const r1cs::Circuit& circuit, Query query);
// How many of the query's points belong to the aux variables below this one.
uint32_t points_before(const r1cs::Circuit& circuit, Query query, uint32_t variable);
// The size of the circuit's .params file.
uint64_t key_file_bytes(const r1cs::Circuit& circuit);

// Where a query's array lies in a .params file.
struct ArrayLayout {
  uint64_t offset = 0;  // of the big-endian count, which the points follow
  uint32_t inputs = 0;  // points of public inputs, which come first
  uint32_t aux = 0;

  [[nodiscard]] uint64_t points_offset() const { return offset + sizeof(uint32_t); }
};

std::array<ArrayLayout, 5> key_layout(const r1cs::Circuit& circuit);

// A run of uncompressed points in a file.
struct PointArray {
  std::shared_ptr<const InputFile> file;
  uint64_t offset = 0;
  uint32_t count = 0;

  // Decodes points from index `first` on, with all threads. Throws kKey for one off the curve.
  template <class Group>
  void read(uint32_t first, std::span<Affine<Group>> out) const;
};

struct ProvingKey {
  // Reads the verifying key and the inputs' bases, and compares every array's length with the
  // circuit. Throws kKey for a missing, short or mismatched file.
  static ProvingKey open(const std::filesystem::path& path,
                         std::shared_ptr<const r1cs::Circuit> circuit);

  // A derived key has its own H and L (see derived_key.h), or else suffix sums.
  [[nodiscard]] bool is_derived() const { return derived_file != nullptr; }
  [[nodiscard]] bool has_suffix_sums() const { return is_derived() && derived_version == 0; }
  // The bytes of the queries that a proof reads.
  [[nodiscard]] uint64_t bytes() const;

  std::shared_ptr<const r1cs::Circuit> circuit;
  VerifyingKey vk;
  std::array<PointArray, 5> queries;
  std::vector<G1Affine> a_inputs;   // by input
  std::vector<G2Affine> b2_inputs;  // as Circuit::inputs_in_b
  std::vector<G1Affine> l_inputs;   // by input; only in a derived key
  uint32_t derived_version = 0;     // of H and L; zero for the plain ones
  std::shared_ptr<const InputFile> derived_file;
};

// The published kind of digest: the first 16 bytes of BLAKE2b-512, in hex.
std::string key_digest(std::span<const uint8_t> bytes);
std::string key_digest(const InputFile& file, Work& work);

}  // namespace filprove::groth16
