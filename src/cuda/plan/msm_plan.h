// Plans an MSM by Pippenger's method: its windows, passes and coordinates, from its size, the card
// and the memory at hand. Pure functions.
//
// All buckets stay on the device while the points go by. A pass takes some points in every window:
// it sorts them by bucket into chains (see kernels/chains.h), and adds up each chain.
//
// Points that are all on the device can be read several times, once for each band of neighbouring
// windows. Only one band's buckets then take memory, so a small card can have wider windows. Two
// bands may be under way at once, on two streams. Each then fills the card as the other's launch
// ends, so a launch needs no short batches at its end, whose inversions are dear.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "cuda/device/runtime.h"
#include "cuda/kernels/schedule.h"
#include "cuda/plan/arena.h"
#include "cuda/plan/bucket_layout.h"
#include "groth16/tuning.h"

namespace filprove::cuda {

struct MsmShape {
  uint32_t point_bytes = 96;
  uint32_t points = 0;
  uint32_t longest_run = 0;  // the most points that are added at once
  uint32_t sets = 1;         // of scalars, each giving its own sum
  bool bits = false;  // the scalars are single bits, and a bucket is a pattern across the sets
  int64_t window_bits = groth16::Tuning::kAuto;
  bool repeats = false;  // many scalars are equal, as in a witness
  double share = 1;      // of the scalars that are expected not to be zero
};

// How entries become chains.
struct SortPlan {
  static constexpr uint32_t kTilePoints = 8192;
  // With more bins than this, tiles are first sorted into coarse ones, and then joined.
  static constexpr uint32_t kMaxTileBinBits = 11;
  static constexpr uint32_t kCoarseBits = 6;
  static constexpr uint32_t kLongTilePoints = kTilePoints << kCoarseBits;
  static constexpr uint32_t kMaxBinBits = 15;
  static constexpr uint32_t kMaxLowBits = 12;
  // A bin with more entries writes the rest to their chains one by one, which is slower.
  static constexpr uint32_t kBinEntries = 8192;

  // For about `entries` entries, in chains of at most `longest`.
  static SortPlan of(const BucketLayout& layout, uint64_t entries, uint32_t longest);

  [[nodiscard]] uint32_t bins() const { return layout.groups() << bin_bits; }
  [[nodiscard]] bool joins_tiles() const { return bin_bits > kMaxTileBinBits; }
  [[nodiscard]] uint32_t tile_bin_bits() const { return joins_tiles() ? kCoarseBits : bin_bits; }

  BucketLayout layout;
  uint32_t bin_bits;  // each group has 2^bin_bits bins
  uint32_t longest_chain;
};

// What a launch needs to know of the chains before they exist.
struct ChainLoad {
  uint32_t longest;
  uint32_t most_pieces;
  uint32_t most_chains;
  uint32_t waves;  // of shares, in each launch of the affine kernel
  uint32_t parts;  // launches, each short enough for urgent work to wait for
};

struct MsmPlan {
  // Of a pass with at most this many entries.
  [[nodiscard]] ChainLoad load(const SortPlan& by, uint64_t entries) const;
  [[nodiscard]] ChainLoad fold_load() const;
  // What the fold's chains leave of the buckets.
  [[nodiscard]] BucketLayout folded() const {
    return sort.layout.narrowed(fold_bits, fold_directions);
  }
  // The fold gives this many points for each group.
  [[nodiscard]] uint32_t planes() const { return sort.layout.most_bits() + 1; }
  [[nodiscard]] uint64_t bucket_bytes() const {
    return uint64_t{sort.layout.size()} * point_bytes * (affine ? 1 : 2);
  }
  [[nodiscard]] uint64_t plane_bytes() const {
    return uint64_t{2} * point_bytes * sort.layout.groups() * planes();
  }
  // In each set, the most points that stand for several.
  [[nodiscard]] uint32_t merged_points() const { return merge ? 1U << merge->layout.bits(0) : 0; }
  // Of the buffers below.
  [[nodiscard]] uint64_t bytes() const;

  uint32_t point_bytes = 0;
  uint32_t pass_points = 0;
  SortPlan sort{};
  std::optional<SortPlan> merge;  // for the points of equal scalars: see kernels/repeats.h
  bool affine = false;            // the buckets' coordinates, else XYZZ
  uint32_t fold_bits = 0;         // see kernels/fold.cu
  uint32_t fold_directions = 1;
  uint32_t threads = 0;      // that fill the device
  uint32_t batch = 0;        // most chains that a thread has under way
  uint32_t waves = 0;        // of the affine kernel; zero to go by the load
  uint32_t xyzz_blocks = 0;  // on a multiprocessor; zero for the usual
  double share = 1;          // see MsmShape
  uint32_t first_bit = 0;    // of the lowest window
};

// The device memory of an MSM. Points are untyped here, as their size is the plan's.
struct MsmBuffers {
  static constexpr uint32_t kShortestSlice = 4;
  static constexpr uint32_t kMaxTableBits = 22;

  MsmBuffers(const MsmPlan& plan, Arena& arena);

  struct Carries {
    uint32_t* keys = nullptr;
    std::byte* sums = nullptr;
  };

  std::byte* buckets;
  std::byte* planes;
  Schedule* schedule;
  uint32_t* references;
  uint32_t* bucket_of;
  std::byte* partials;
  std::byte* merged_points;
  uint32_t* merged_scalars;

  // The rest share one region, since each group is done with before the next begins.

  // Finding equal scalars.
  uint32_t table_bits;
  uint32_t* table;
  uint32_t* numbers;
  uint32_t* scan;
  // The sort.
  uint32_t* entries;
  uint32_t* counts;
  uint32_t* tile_starts;
  uint32_t* long_tile_starts;
  // Affine additions under way.
  std::byte* begun;
  // Adding partial sums to their buckets.
  std::array<Carries, 2> carries;
  // What the fold's chains leave.
  std::byte* folded;
};

// Throws kResource.
[[noreturn]] void fail_for_budget(const MsmShape& shape, uint64_t budget);

// The quickest plan whose buffers fit in `budget`. Throws kResource if none does.
MsmPlan plan_msm(const MsmShape& shape, uint64_t budget, const Traits& traits,
                 const groth16::Tuning& tuning);

// About how long that plan takes when every run is the longest; infinity if none fits.
double msm_seconds(const MsmShape& shape, uint64_t budget, const Traits& traits,
                   const groth16::Tuning& tuning);

// For one set of scalars without repeats, and points that are all at hand.
struct BandsPlan {
  std::vector<MsmPlan> bands;  // from the lowest bits up; empty if nothing fits
  double seconds = 0;          // then infinity
  uint32_t streams = 1;
};

BandsPlan plan_bands(const MsmShape& shape, uint64_t budget, const Traits& traits,
                     const groth16::Tuning& tuning);

}  // namespace filprove::cuda
