// The twenty circuits and their official parameter files.
#pragma once

#include <compare>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "filecoin/request.h"
#include "r1cs/circuit.h"

namespace filprove::filecoin {

struct KindNames {
  Kind kind;
  std::string_view id;      // "porep", in circuit ids and on the command line
  std::string_view title;   // "PoRep"
  std::string_view queue;   // "porep-c2", in status answers
  std::string_view metric;  // "porep_c2"
  int default_priority;     // numbered as Priority in the gRPC service
  bool is_post;             // a late proof costs the operator a block or a penalty
};

std::span<const KindNames> all_kinds();
const KindNames& names_of(Kind kind);

struct CircuitId {
  // From a name such as "porep-32g". Throws kUsage, naming the choices.
  static CircuitId parse(std::string_view name);

  [[nodiscard]] std::string name() const;
  // How many Groth16 proofs of this circuit make one Filecoin proof.
  [[nodiscard]] uint32_t partitions() const;
  auto operator<=>(const CircuitId&) const = default;

  Kind kind = Kind::kPorep;
  uint64_t sector_bytes = 0;
};

std::span<const CircuitId> all_circuits();

// Compiled on first use and then kept. Safe from any thread; one circuit never waits for another.
std::shared_ptr<const r1cs::Circuit> compiled_circuit(CircuitId id);

struct OfficialKey {
  std::string params_name;  // file names, without a folder
  std::string vk_name;
  std::string_view params_digest;  // as published
  std::string_view vk_digest;
};

OfficialKey official_key(CircuitId id);

}  // namespace filprove::filecoin
