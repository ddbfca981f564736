#include "cuda/device/profiles.h"

#include <algorithm>
#include <array>
#include <cstdlib>

#include "base/bytes.h"
#include "base/error.h"
#include "cuda/plan/occupancy.h"

namespace filprove::cuda {
namespace {

const CardProfile* profile_named(const char* id) {
  if (id == nullptr || *id == '\0') return nullptr;
  std::string known;
  for (const CardProfile& profile : card_profiles()) {
    if (profile.id == id) return &profile;
    known += concat(known.empty() ? "" : ", ", profile.id);
  }
  fail(Fault::kUsage, "FILPROVE_CARD_PROFILE must be one of ", known, ", not '", id, "'");
}

}  // namespace

uint32_t CardProfile::blocks_that_fit(uint32_t threads, size_t block_bytes) const {
  return std::min<size_t>(threads_per_multiprocessor / threads,
                          shared_bytes / std::max<size_t>(block_bytes + reserved_bytes(), 1));
}

Traits CardProfile::traits() const {
  return {multiprocessors,
          cycles_per_second,
          bytes_per_second,
          threads_per_multiprocessor,
          shared_bytes - reserved_bytes() - 1024,
          blocks_that_fit(kBlockThreads, kAffineSharedBytes)};
}

std::span<const CardProfile> card_profiles() {
  // The links are PCIe 3.0 x16 for the first, and 4.0 x16, as most hosts have, for the others.
  static constexpr auto kProfiles = std::to_array<CardProfile>({
      {"rtx2080ti", "RTX 2080 Ti", 75, 68, 1.545e9, 616e9, 12e9, 10'820 * kMiB, 1024, 64 << 10},
      {"rtx3080", "RTX 3080 10 GB", 86, 68, 1.71e9, 760e9, 24e9, 9'870 * kMiB, 1536, 100 << 10},
      {"rtx4080", "RTX 4080", 89, 76, 2.505e9, 717e9, 24e9, 15'940 * kMiB, 1536, 100 << 10},
      {"rtx4090", "RTX 4090", 89, 128, 2.52e9, 1008e9, 24e9, 24'080 * kMiB, 1536, 100 << 10},
      {"rtx5090", "RTX 5090", 120, 170, 2.407e9, 1792e9, 24e9, 32'110 * kMiB, 1536, 100 << 10},
  });
  return kProfiles;
}

const CardProfile* active_profile() {
  // NOLINTNEXTLINE(concurrency-mt-unsafe): no thread changes the environment
  static const CardProfile* const profile = profile_named(std::getenv("FILPROVE_CARD_PROFILE"));
  return profile;
}

}  // namespace filprove::cuda
