// The high bits of a bucket's number are its bin. First each tile of points sorts its entries by
// bin, in shared memory. Then a block for each bin reads that bin's stretch of every tile, twice:
// to count its buckets, and, once all chains have their numbers, to put each entry in its place.
//
// A long pass has so many bins that most stretches would be empty. Its tiles sort only into coarse
// bins, and are then joined into long tiles, by a block for each coarse bin, which splits it
// further.
#include "cuda/kernels/bucket_sort.h"

#ifdef __CUDACC__
#include <cub/block/block_scan.cuh>
#endif

#include <numeric>

#include "cuda/kernels/block.h"
#include "cuda/kernels/chains.h"

namespace filprove::cuda {
namespace {

constexpr uint32_t kThreads = 512;
constexpr uint32_t kTile = SortPlan::kTilePoints;
constexpr uint32_t kLongTile = SortPlan::kLongTilePoints;
constexpr uint32_t kTileBins = 1U << SortPlan::kMaxTileBinBits;
constexpr size_t kSharedBytes = 48 << 10;
constexpr uint32_t kCountedBuckets = 1U << SortPlan::kMaxLowBits;  // by one block
using SortBlock = Block<kThreads>;

// Some consecutive points: the pass's own, or the merged ones of a set, whose tiles come last.
struct Tile {
  bool merged;
  uint32_t first;
  uint32_t points;
};

struct Digits {
  // Gives a function from a point of the tile to its bucket, with kNegated, or to kNoBucket.
  [[nodiscard]] FILPROVE_HOST_DEVICE auto in(uint32_t group, const Tile& tile) const {
    const ScalarsView view = tile.merged ? merged : own;
    const uint32_t first =
        (tile.merged ? 0 : first_own) + tile.first +
        (group / layout.windows.count * static_cast<uint32_t>(view.count / layout.sets));
    const uint32_t window = group % layout.windows.count;
    return [view, first, start = first_bit + layout.windows.start(window),
            width = layout.windows.width(window)](uint32_t point) {
      const int32_t digit =
          booth_digit(start, width, [&](uint32_t i) { return view.word(first + point, i); });
      return digit < 0 ? ~static_cast<uint32_t>(digit) | kNegated : digit - 1U;
    };
  }

  BucketLayout layout;
  uint32_t first_bit;
  ScalarsView own;
  uint32_t first_own;
  ScalarsView merged;
};

struct Keys {
  [[nodiscard]] FILPROVE_HOST_DEVICE auto in(uint32_t group, const Tile& tile) const {
    return [first = keys + (group * points) + tile.first](uint32_t point) { return first[point]; };
  }

  const uint32_t* keys;
  uint32_t points;
};

// The buckets of a block that takes some neighbouring bins.
struct Range {
  uint32_t group;
  uint32_t bin;
  uint32_t bins;
  uint32_t first_bucket;
  uint32_t buckets;
};

// Tiles of kPoints after their sort. An entry is its sign, the low bits of its bucket and its point
// within the tile. Each tile has, for each group, where every bin starts and where the last one
// ends.
template <uint32_t kPoints>
struct Tiles {
  static FILPROVE_HOST_DEVICE uint32_t entry(uint32_t bucket, uint32_t reference) {
    return (reference & (kNegated | (kPoints - 1))) | (bucket * kPoints & ~kNegated);
  }

  [[nodiscard]] FILPROVE_HOST_DEVICE uint32_t own_tiles() const {
    return (points + kPoints - 1) / kPoints;
  }
  [[nodiscard]] FILPROVE_HOST_DEVICE uint32_t count() const {
    return own_tiles() + ((merged + kPoints - 1) / kPoints);
  }
  FILPROVE_HOST_DEVICE Tile operator[](uint32_t tile) const {
    const bool is_merged = tile >= own_tiles();
    const uint32_t first = (is_merged ? tile - own_tiles() : tile) * kPoints;
    return {is_merged, first, std::min(+kPoints, (is_merged ? merged : points) - first)};
  }
  [[nodiscard]] FILPROVE_HOST_DEVICE uint32_t* entries_of(uint32_t group, const Tile& tile) const {
    return entries + (size_t{group} * (points + merged)) + (tile.merged ? points : 0) + tile.first;
  }
  [[nodiscard]] FILPROVE_HOST_DEVICE uint32_t* starts_of(uint32_t group, uint32_t tile) const {
    return starts + (((size_t{tile} * layout.groups()) + group) * ((1U << bin_bits) + 1));
  }

  // That of a block, when each takes 2^joined bins.
  [[nodiscard]] FILPROVE_HOST_DEVICE Range range(uint32_t block, uint32_t joined) const {
    const uint32_t group = block >> (bin_bits - joined);
    const uint32_t bin = (block << joined) - (group << bin_bits);
    const uint32_t low_bits = layout.bits(group) - bin_bits;
    return {group, bin, 1U << joined, layout.first(group) + (bin << low_bits),
            1U << (low_bits + joined)};
  }

  // Calls visit(bucket within the range, reference) for each of its entries in some tiles, where
  // the merged points are numbered from `first_merged`.
  template <class Visit>
  FILPROVE_HOST_DEVICE void for_entries(const SortBlock& block, const Range& range,
                                        uint32_t first_tile, uint32_t tiles, uint32_t first_merged,
                                        const Visit& visit) const {
    // As many threads share a tile's stretch as leave up to four entries of a usual one for each.
    const uint32_t usual = (std::min(+kPoints, points) >> bin_bits) * range.bins;
    const uint32_t lane_bits =
        1 + partition_point(8, [&](uint32_t bits) { return (8U << bits) < usual; });
    const uint32_t lanes = 1U << lane_bits;
    block.each_below(tiles << lane_bits, [&](uint32_t worker) {
      const uint32_t number = first_tile + (worker >> lane_bits);
      const Tile tile = (*this)[number];
      const uint32_t first_reference = (tile.merged ? first_merged : 0) + tile.first;
      const uint32_t* start = starts_of(range.group, number) + range.bin;
      const uint32_t* stretch = entries_of(range.group, tile);
      const uint32_t end = start[range.bins];
      FILPROVE_ROLLED
      for (uint32_t first = start[0] + (worker & (lanes - 1)); first < end; first += 4 * lanes) {
        std::array<uint32_t, 4> loaded;
        FILPROVE_UNROLL
        for (uint32_t i = 0; i < 4; ++i) {
          loaded[i] = first + (i * lanes) < end ? stretch[first + (i * lanes)] : 0;
        }
        FILPROVE_UNROLL
        for (uint32_t i = 0; i < 4; ++i) {
          if (first + (i * lanes) >= end) continue;
          visit(loaded[i] / kPoints & (range.buckets - 1),
                (loaded[i] & (kNegated | (kPoints - 1))) + first_reference);
        }
      }
    });
  }

  // In all tiles.
  template <class Visit>
  FILPROVE_HOST_DEVICE void for_entries(const SortBlock& block, const Range& range,
                                        const Visit& visit) const {
    const uint32_t first_merged = kMerged | (range.group / layout.windows.count * merged);
    for_entries(block, range, 0, count(), first_merged, visit);
  }

  BucketLayout layout;
  uint32_t bin_bits;
  uint32_t points;
  uint32_t merged;
  uint32_t* entries;
  uint32_t* starts;
};

// Each of the counts becomes the sum of those before it.
template <size_t kCounts>
FILPROVE_HOST_DEVICE void exclusive_sum(std::array<uint32_t, kCounts>& counts) {
#ifdef __CUDA_ARCH__
  using Scan = cub::BlockScan<uint32_t, kThreads, cub::BLOCK_SCAN_WARP_SCANS>;
  __shared__ Scan::TempStorage storage;
  struct alignas(4 * kCounts / kThreads) Share {
    uint32_t values[kCounts / kThreads];
  };
  Share own = as<Share>(counts.data())[threadIdx.x];
  Scan(storage).ExclusiveSum(own.values, own.values);
  as<Share>(counts.data())[threadIdx.x] = own;
  __syncthreads();
#elif !defined(__CUDACC__)
  std::exclusive_scan(counts.begin(), counts.end(), counts.begin(), 0U);
#endif
}

// It may write over the keys that it reads.
template <class Source>
struct SortTile {
  struct Shared {
    std::array<uint32_t, kTileBins> next;
    std::array<uint32_t, kTile> sorted;
  };

  FILPROVE_HOST_DEVICE void operator()(const SortBlock& block) const {
    // Blocks that run together read the same scalars.
    const uint32_t group = block.index % tiles.layout.groups();
    const uint32_t number = block.index / tiles.layout.groups();
    const Tile tile = tiles[number];
    const auto bucket_of = source.in(group, tile);
    Shared& shared = *as<Shared>(block.shared);
    const uint32_t low_bits = tiles.layout.bits(group) - tiles.bin_bits;
    const auto counter = [&](uint32_t key) -> uint32_t& {
      return shared.next[(key & ~kNegated) >> low_bits];
    };

    SortBlock::PerThread<std::array<uint32_t, kTile / kThreads>> keys;
    block.each([&](uint32_t thread) {
      FILPROVE_UNROLL
      for (uint32_t i = 0; i < kTile / kThreads; ++i) {
        const uint32_t point = (i * kThreads) + thread;
        const uint32_t key = bucket_of(std::min(point, tile.points - 1));
        keys[thread][i] = point < tile.points ? key : kNoBucket;
      }
      for (uint32_t bin = thread; bin < kTileBins; bin += kThreads) shared.next[bin] = 0;
    });
    block.each([&](uint32_t thread) {
      FILPROVE_UNROLL
      for (const uint32_t key : keys[thread]) {
        if (key != kNoBucket) atomic_add(counter(key), 1);
      }
    });
    exclusive_sum(shared.next);
    block.each([&](uint32_t thread) {
      FILPROVE_UNROLL
      for (uint32_t i = 0; i < kTile / kThreads; ++i) {
        const uint32_t key = keys[thread][i];
        if (key == kNoBucket) continue;
        shared.sorted[atomic_add(counter(key), 1)] =
            tiles.entry(key, (key & kNegated) | ((i * kThreads) + thread));
      }
    });

    // Each counter now stands at the end of its bin.
    const uint32_t bins = 1U << tiles.bin_bits;
    uint32_t* starts = tiles.starts_of(group, number);
    uint32_t* entries = tiles.entries_of(group, tile);
    block.each([&](uint32_t thread) {
      for (uint32_t bin = thread; bin <= bins; bin += kThreads) {
        starts[bin] = bin == 0 ? 0 : shared.next[bin - 1];
      }
      const uint32_t kept = shared.next[bins - 1];
      for (uint32_t i = thread; i < kept; i += kThreads) entries[i] = shared.sorted[i];
    });
  }

  Source source;
  Tiles<kTile> tiles;
};

// One coarse bin of one long tile.
struct JoinTiles {
  // The rest of a fuller bin is written entry by entry.
  static constexpr uint32_t kRoom = 11 << 10;
  static_assert(kThreads == 1U << (SortPlan::kMaxBinBits - SortPlan::kCoarseBits));
  struct Shared {
    std::array<uint32_t, kThreads> next;
    uint32_t before;  // the long tile's entries in earlier coarse bins
    std::array<uint32_t, kRoom> sorted;
  };

  FILPROVE_HOST_DEVICE void operator()(const SortBlock& block) const {
    Shared& shared = *as<Shared>(block.shared);
    const uint32_t ranges = from.layout.groups() << from.bin_bits;
    const uint32_t number = block.index / ranges;
    const Range range = from.range(block.index % ranges, 0);
    const Tile tile = to[number];
    const uint32_t first_tile = (tile.merged ? from.own_tiles() : 0) + (tile.first / kTile);
    const uint32_t tiles = (tile.points + kTile - 1) / kTile;
    const uint32_t low_bits = to.layout.bits(range.group) - to.bin_bits;

    block.each([&](uint32_t thread) { shared.next[thread] = shared.before = 0; });
    block.each_below(tiles, [&](uint32_t i) {
      atomic_add(shared.before, from.starts_of(range.group, first_tile + i)[range.bin]);
    });
    from.for_entries(block, range, first_tile, tiles, 0, [&](uint32_t bucket, uint32_t) {
      atomic_add(shared.next[bucket >> low_bits], 1);
    });
    exclusive_sum(shared.next);

    uint32_t* entries = to.entries_of(range.group, tile) + shared.before;
    const uint32_t coarse = range.bin * range.buckets;
    from.for_entries(block, range, first_tile, tiles, 0, [&](uint32_t bucket, uint32_t reference) {
      const uint32_t at = atomic_add(shared.next[bucket >> low_bits], 1);
      if (at < kRoom) {
        shared.sorted[at] = to.entry(coarse + bucket, reference);
      } else {
        entries[at] = to.entry(coarse + bucket, reference);
      }
    });

    const uint32_t bins = 1U << (to.bin_bits - from.bin_bits);
    uint32_t* starts = to.starts_of(range.group, number) + (range.bin * bins);
    block.each([&](uint32_t thread) {
      if (thread < bins) starts[thread + 1] = shared.before + shared.next[thread];
      if (thread == 0 && range.bin == 0) starts[0] = 0;
      const uint32_t staged = std::min(shared.next[bins - 1], +kRoom);
      for (uint32_t i = thread; i < staged; i += kThreads) entries[i] = shared.sorted[i];
    });
  }

  Tiles<kTile> from;
  Tiles<kLongTile> to;
};

// A bucket's entries make as many pieces as leave some for its own chain.
struct Split {
  FILPROVE_HOST_DEVICE Split(uint32_t entries, uint32_t longest)
      : pieces(entries <= longest ? 0 : (entries - 1) / longest),
        own(entries - (pieces * longest)) {}

  FILPROVE_HOST_DEVICE void tally(Schedule::Table& of_length) const {
    if (own > 0) atomic_add(of_length[own], 1);
    if (pieces > 0) atomic_add(of_length[Schedule::kPiece], pieces);
  }

  uint32_t pieces;
  uint32_t own;
};

template <uint32_t kPoints>
struct CountBuckets {
  struct Shared {
    Schedule::Table of_length;
    std::array<uint32_t, kCountedBuckets> entries;
  };

  FILPROVE_HOST_DEVICE void operator()(const SortBlock& block) const {
    Shared& shared = *as<Shared>(block.shared);
    const Range range = tiles.range(block.index, joined);
    block.each_below(shared.of_length.size() + range.buckets,
                     [&](uint32_t i) { as<uint32_t>(block.shared)[i] = 0; });
    tiles.for_entries(block, range,
                      [&](uint32_t bucket, uint32_t) { atomic_add(shared.entries[bucket], 1); });
    block.each_below(range.buckets, [&](uint32_t bucket) {
      counts[range.first_bucket + bucket] = shared.entries[bucket];
      Split(shared.entries[bucket], longest).tally(shared.of_length);
    });
    block.each_below(longest + 1, [&](uint32_t length) {
      const uint32_t chains = shared.of_length[length];
      if (chains > 0) atomic_add(schedule->of_length[length], chains);
    });
  }

  Tiles<kPoints> tiles;
  uint32_t joined;
  uint32_t longest;
  uint32_t* counts;
  Schedule* schedule;
};

struct CompleteSchedule {
  FILPROVE_HOST_DEVICE void operator()(const Block<kBlockThreads>& block) const {
    // In shared memory, where one thread gets through it quickly.
    constexpr uint32_t kWords = sizeof(Schedule) / sizeof(uint32_t);
    uint32_t* copy = as<uint32_t>(block.shared);
    block.each_below(kWords, [&](uint32_t i) { copy[i] = as<uint32_t>(schedule)[i]; });
    block.each_below(1, [&](uint32_t) { as<Schedule>(copy)->complete(longest); });
    block.each_below(kWords, [&](uint32_t i) { as<uint32_t>(schedule)[i] = copy[i]; });
  }

  Schedule* schedule;
  uint32_t longest;
};

// A bin's chains of one length get consecutive numbers. So it first lays out its own chains in
// shared memory, by a schedule of their own, and then writes them in whole lines.
template <uint32_t kPoints>
struct PlaceBin {
  struct Tables {
    Schedule own;
    Schedule::Table shift;  // from a chain's number in the bin to that in the pass, by its length
    Schedule::Table diagonal;
  };
  struct Bucket {
    uint32_t filled;  // reaches `longest` when the bucket's own chain is full
    uint16_t chain;
    uint16_t length;
  };

  FILPROVE_HOST_DEVICE void operator()(const SortBlock& block) const {
    const Range range = tiles.range(block.index, 0);
    Tables& tables = *as<Tables>(block.shared);
    auto* buckets = as<Bucket>(&tables + 1);
    auto* staged = as<uint32_t>(buckets + range.buckets);
    const uint32_t room = (kSharedBytes / sizeof(uint32_t)) - (staged - as<uint32_t>(&tables));
    number_chains(block, range, tables, buckets);

    tiles.for_entries(block, range, [&](uint32_t index, uint32_t reference) {
      Bucket& bucket = buckets[index];
      const uint32_t place = atomic_add(bucket.filled, 1);
      if (place < longest) {
        const uint32_t step = longest - 1 - place;
        if (const uint32_t at = tables.own.diagonal[step] + bucket.chain; at < room) {
          staged[at] = reference;
        } else {
          references[tables.diagonal[step] + tables.shift[bucket.length] + bucket.chain] =
              reference;
        }
        return;
      }
      const uint32_t piece = counts[range.first_bucket + index] + (place / longest) - 1;
      if (place % longest == 0) bucket_of[piece] = range.first_bucket + index;
      references[tables.diagonal[place % longest] + piece] = reference;
    });

    block.each_below(tables.own.longer_than[0], [&](uint32_t chain) {
      const uint32_t length = partition_point(
          longest, [&](uint32_t step) { return chain < tables.own.longer_than[step]; });
      const uint32_t number = tables.shift[length] + chain;
      for (uint32_t step = 0; step < length; ++step) {
        const uint32_t at = tables.own.diagonal[step] + chain;
        if (at < room) references[tables.diagonal[step] + number] = staged[at];
      }
    });
  }

  // In place of its count, a bucket with pieces gets the number of the first.
  FILPROVE_HOST_DEVICE void number_chains(const SortBlock& block, const Range& range,
                                          Tables& tables, Bucket* buckets) const {
    Schedule& own = tables.own;
    block.each_below(longest + 1, [&](uint32_t i) {
      own.of_length[i] = own.longer_than[i] = 0;
      tables.diagonal[i] = schedule->diagonal[i];
    });
    block.each_below(range.buckets, [&](uint32_t index) {
      uint32_t& count = counts[range.first_bucket + index];
      const Split split(count, longest);
      const uint32_t rank = split.own > 0 ? atomic_add(own.of_length[split.own], 1) : 0;
      buckets[index] = {longest - split.own, static_cast<uint16_t>(rank),
                        static_cast<uint16_t>(split.own)};
      if (split.pieces > 0)
        count = atomic_add(schedule->next_number[Schedule::kPiece], split.pieces);
    });
    block.each([&](uint32_t thread) {
      if (thread == kThreads - 1) own.complete(longest);
      if (thread <= longest && own.of_length[thread] > 0) {
        tables.shift[thread] = atomic_add(schedule->next_number[thread], own.of_length[thread]);
      }
    });
    block.each_below(range.buckets, [&](uint32_t index) {
      Bucket& bucket = buckets[index];
      if (bucket.length == 0) return;
      bucket_of[tables.shift[bucket.length] + bucket.chain] = range.first_bucket + index;
      bucket.chain += own.next_number[bucket.length];
    });
    block.each_below(longest, [&](uint32_t i) { tables.shift[i + 1] -= own.next_number[i + 1]; });
  }

  Tiles<kPoints> tiles;
  uint32_t longest;
  uint32_t* counts;
  Schedule* schedule;
  uint32_t* bucket_of;
  uint32_t* references;
};

template <uint32_t kPoints>
void enqueue_chains(Stream& stream, const SortPlan& plan, const MsmBuffers& buffers,
                    const Tiles<kPoints>& tiles) {
  // Counting needs so little shared memory that a block can read longer stretches.
  const uint32_t low_bits = plan.layout.most_bits() - plan.bin_bits;
  const uint32_t joined = std::min({2U, plan.bin_bits, SortPlan::kMaxLowBits - low_bits});
  launch_blocks<4, kThreads>(
      stream, plan.bins() >> joined, sizeof(typename CountBuckets<kPoints>::Shared),
      CountBuckets<kPoints>{tiles, joined, plan.longest_chain, buffers.counts, buffers.schedule});
  launch_blocks<1, kBlockThreads>(stream, 1, sizeof(Schedule),
                                  CompleteSchedule{buffers.schedule, plan.longest_chain});
  launch_blocks<4, kThreads>(
      stream, plan.bins(), kSharedBytes,
      PlaceBin<kPoints>{tiles, plan.longest_chain, buffers.counts, buffers.schedule,
                        buffers.bucket_of, buffers.references});
}

template <class Source>
void enqueue_sort(Stream& stream, const SortPlan& plan, const MsmBuffers& buffers,
                  const Source& source, uint32_t points, uint32_t merged) {
  uint32_t* const entries = plan.joins_tiles() ? buffers.references : buffers.entries;
  const Tiles<kTile> tiles{plan.layout, plan.tile_bin_bits(), points, merged,
                           entries,     buffers.tile_starts};
  stream.clear(buffers.schedule, sizeof(Schedule));
  launch_blocks<2, kThreads>(stream, tiles.count() * plan.layout.groups(),
                             sizeof(typename SortTile<Source>::Shared),
                             SortTile<Source>{source, tiles});
  if (!plan.joins_tiles()) return enqueue_chains(stream, plan, buffers, tiles);
  const Tiles<kLongTile> joined{plan.layout, plan.bin_bits,   points,
                                merged,      buffers.entries, buffers.long_tile_starts};
  launch_blocks<4, kThreads>(stream, joined.count() * plan.layout.groups() << tiles.bin_bits,
                             sizeof(JoinTiles::Shared), JoinTiles{tiles, joined});
  enqueue_chains(stream, plan, buffers, joined);
}

}  // namespace

void enqueue_digit_sort(Stream& stream, const MsmPlan& plan, const MsmBuffers& buffers,
                        const PassScalars& pass) {
  const BucketLayout& layout = plan.sort.layout;
  const Digits digits{layout,
                      plan.first_bit,
                      pass.scalars,
                      pass.first,
                      {buffers.merged_scalars, size_t{layout.sets} * plan.merged_points()}};
  enqueue_sort(stream, plan.sort, buffers, digits, pass.points, plan.merged_points());
}

void enqueue_key_sort(Stream& stream, const SortPlan& plan, const MsmBuffers& buffers,
                      uint32_t points) {
  enqueue_sort(stream, plan, buffers, Keys{buffers.references, points}, points, 0);
}

}  // namespace filprove::cuda
