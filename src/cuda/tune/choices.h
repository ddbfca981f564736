// What was measured on a card, and the file that keeps it. Version 1 has these lines:
//
//   filprove tuning 1
//   card NVIDIA GeForce RTX 4090
//   driver 13.0
//   build 697cd10c1a2b
//   NAME=VALUE NAME=VALUE ...
//   the digest of all lines above, as key_digest gives it
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>

namespace filprove::cuda {

// The names are those of groth16::settings(), and these two: see Traits. Both are in percent.
using Choices = std::map<std::string, int64_t>;
inline constexpr const char* kAffineCost = "affine_cost";
inline constexpr const char* kXyzzCost = "xyzz_cost";

// "NAME=VALUE NAME=VALUE ..."
std::string choices_text(const Choices& choices);

// For what the choices hold.
struct TuningScope {
  std::string card;
  std::string driver;
  std::string build;
};

// Each model of card has a file of its own in the folder.
std::filesystem::path tuning_path(const std::filesystem::path& folder, const TuningScope& scope);
// None if the file is missing, damaged, of another version or for another scope.
Choices load_choices(const std::filesystem::path& folder, const TuningScope& scope);
void store_choices(const std::filesystem::path& folder, const TuningScope& scope,
                   const Choices& choices);

}  // namespace filprove::cuda
