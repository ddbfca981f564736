// Choices that change how fast a proof is made, never the proof.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

namespace filprove::groth16 {

struct Tuning {
  static constexpr int64_t kAuto = -1;

  // Applies "NAME=VALUE", where VALUE is a number or "auto". Throws kUsage, naming the choices.
  void set(std::string_view assignment);
  bool operator==(const Tuning&) const = default;

  int64_t window_h = kAuto;
  int64_t window_g1 = kAuto;
  int64_t window_g2 = kAuto;
  int64_t affine_rounds = kAuto;
  int64_t affine_batch = kAuto;
  int64_t pass_entries = kAuto;
  int64_t chunk_points = kAuto;
  int64_t pinned_staging = kAuto;
  int64_t resident_percent = kAuto;
  int64_t threads = kAuto;
  int64_t merge_equal = kAuto;
  int64_t bands = kAuto;
  int64_t affine_waves = kAuto;
  int64_t xyzz_blocks = kAuto;
  int64_t ntt_blocks = kAuto;
  int64_t ntt_slice = kAuto;
  int64_t vectors = kAuto;
  int64_t tree_warps = kAuto;
  int64_t msm_streams = kAuto;
  int64_t quotients = kAuto;
};

struct Setting {
  std::string_view name;
  int64_t Tuning::* member;
  int64_t lowest;
  int64_t highest;
  std::string_view meaning;
};

// Every member of Tuning.
std::span<const Setting> settings();

}  // namespace filprove::groth16
