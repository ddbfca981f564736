// What a folder holds for each circuit.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "engine/key_files.h"

namespace filprove::cli {

struct KeyEntry {
  [[nodiscard]] bool is_present() const { return has_params || has_vk; }
  // "missing", "damaged", "official" or "development".
  [[nodiscard]] std::string_view state() const;

  filecoin::CircuitId id;
  engine::KeyFiles files;
  bool has_params = false;
  bool has_vk = false;
  bool has_derived = false;
  uint64_t params_bytes = 0;
  bool is_official = false;  // by its verifying key
  std::string problem;       // why it cannot be opened
};

// Opens the files and compares their array lengths with the circuit, without reading the arrays.
KeyEntry survey_key(const std::filesystem::path& folder, filecoin::CircuitId id);
// All twenty.
std::vector<KeyEntry> survey_keys(const std::filesystem::path& folder, Work& work);

}  // namespace filprove::cli
