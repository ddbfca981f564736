// Damocles's tasks that name a sector's files, and their outputs as JSON. Reading one throws
// kInput.
#pragma once

#include <span>
#include <string>

#include "frontends/json_text.h"
#include "sectors/sector.h"
#include "sectors/vanilla.h"

namespace filprove::frontends::damocles {

struct Pc2Task {
  static Pc2Task read(const JsonObject& task);
  [[nodiscard]] std::string output(const sectors::Commitments& sealed) const;

  std::string proof_type;
  sectors::Sector sector;
  Fr comm_d;
};

struct EncodeTask {
  static EncodeTask read(const JsonObject& task);
  static std::string output(const sectors::Commitments& updated);

  sectors::Sector key;
  sectors::Sector updated;
  std::filesystem::path staged;
  Fr comm_d;  // that its pieces give
};

struct PostTask {
  static PostTask read(filecoin::Kind kind, const JsonObject& task);
  // The proof has all partitions, and is empty if there are faults.
  [[nodiscard]] std::string output(std::string_view proof, std::span<const uint64_t> faults) const;

  filecoin::Request post;  // without vanilla proofs
  std::vector<sectors::Replica> replicas;
};

}  // namespace filprove::frontends::damocles
