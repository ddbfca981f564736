// Chooses windows, passes and chunks for a sum of points, from its size, the card and the memory at
// hand. Pure functions.
//
// A sum has `groups` of buckets: one for each window of each set of scalars. All buckets stay on
// the device while the points go by. A pass sorts the entries of some points in some groups by
// bucket, halves them a few times by batched affine additions, and adds the rest to the buckets.
#pragma once

#include <array>
#include <cstdint>

#include "cuda/plan/arena.h"
#include "cuda/runtime.h"
#include "groth16/tuning.h"
#include "math/digits.h"

namespace filprove::cuda {

struct MsmShape {
  uint32_t point_bytes = 96;
  uint32_t points = 0;
  uint32_t resident = 0;  // how many of the points are on the device already
  uint32_t sets = 1;      // of scalars, each giving its own sum
  bool bits = false;      // the scalars are single bits, and a bucket is a pattern across the sets
  int64_t window_bits = groth16::Tuning::kAuto;
};

struct MsmPlan {
  static constexpr uint32_t kShortestSlice = 4;
  struct Waves {
    uint32_t blocks;  // in each
    uint32_t count;
  };

  // How many rounds of affine additions a pass takes.
  [[nodiscard]] uint32_t rounds(uint32_t entries, uint32_t groups_in_pass) const;
  // How a round of this many additions is launched.
  [[nodiscard]] Waves waves(uint32_t pairs) const;
  // How many threads add this many entries to their buckets.
  [[nodiscard]] uint32_t slices(uint32_t entries) const;
  // Of the buffers below.
  [[nodiscard]] uint64_t bytes() const;

  uint32_t point_bytes = 0;
  Windows windows{};
  uint32_t groups = 0;
  uint32_t bucket_bits = 0;  // a group has 2^bucket_bits buckets
  double live_buckets = 0;   // how many of them a group uses, on average
  uint32_t pass_entries = 0;
  uint32_t pass_groups = 0;
  uint32_t chunk_points = 0;  // 0 when nothing streams
  uint32_t threads = 0;       // that fill the device
  uint32_t wave_blocks = 0;   // that fill it in a round
  uint32_t affine_batch = 0;
  int64_t affine_rounds = 0;  // or kAuto
  double affine_cost = 0;     // of one addition on this card, in field products
};

// The places of two entries that a round adds.
struct alignas(8) Pair {
  uint32_t first;
  uint32_t second;
};

// The device memory of a sum. Points are untyped here, as their size is the plan's.
struct MsmBuffers {
  MsmBuffers(const MsmPlan& plan, Arena& arena);

  struct Carries {
    uint32_t* keys = nullptr;
    std::byte* sums = nullptr;
  };

  std::byte* buckets;
  std::byte* planes;
  SortBuffer keys;
  SortBuffer references;
  SortBuffer starts;
  std::byte* scratch;
  Pair* pairs = nullptr;
  std::array<std::byte*, 2> halves{};
  std::array<Carries, 2> carries;
  std::array<std::byte*, 2> chunks{};
};

// The quickest plan whose buffers fit in `budget`. Throws kResource if none does.
MsmPlan plan_msm(const MsmShape& shape, uint64_t budget, const Traits& traits,
                 const groth16::Tuning& tuning);

}  // namespace filprove::cuda
