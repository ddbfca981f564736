// The output of the first commit phase (C1): JSON, usually as base64 inside a JSON envelope.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/pages.h"
#include "filecoin/porep/circuit.h"
#include "filecoin/porep/seal.h"

namespace filprove::filecoin::porep {

struct C1 {
  // The openings of one partition.
  [[nodiscard]] std::span<const Opening> partition(uint32_t number) const {
    const size_t count = seal.type.size().porep_challenges;
    return std::span(openings).subspan(number * count, count);
  }

  Seal seal;  // the inner JSON has neither its miner nor its sector
  Fr replica_id;
  std::vector<Opening> openings;
};

// Everything that reads throws kInput, naming the place.
struct Envelope {
  // `text` is an envelope or the bare inner JSON, and must outlive the result.
  static Envelope read(std::string_view text);

  std::optional<uint64_t> miner;
  std::optional<uint64_t> sector;
  uint64_t sector_size = 0;
  std::string_view inner;
  Pages<char> decoded;  // holds `inner`, unless that was bare
};

// Uses all threads.
C1 read_c1(std::string_view inner);
SealType read_seal_type(std::string_view inner);
// The same JSON without white space, kept in `storage`.
std::string_view without_space(std::string_view json, Pages<char>& storage);

// Also writes the labeling and encoding proofs, which only the reference reads.
std::string write_c1(const C1& c1);
// The envelope, as Curio sends it.
std::string write_envelope(std::string_view inner, uint64_t sector, const SectorSize& size);

// For a path of one, two or three parts: its name, and the names of the parts.
inline constexpr std::array<std::string_view, 3> kPathVariants = {"Single", "Sub", "Top"};
constexpr std::string_view part_name(size_t part, size_t parts) {
  constexpr std::array<std::string_view, 3> kNames = {"base_proof", "sub_proof", "top_proof"};
  return parts == 1 ? "path" : kNames.at(part);
}

}  // namespace filprove::filecoin::porep
