// The sizes that follow from a plan.
#include <algorithm>
#include <bit>

#include "cuda/kernels/views.h"
#include "cuda/plan/msm_plan.h"
#include "cuda/plan/occupancy.h"

namespace filprove::cuda {
namespace {

// The last wave's shares should have batches of at least this many rows, for the inversions to be
// cheap.
constexpr uint32_t kFewestRows = 8;
// A launch gives each thread at most this many additions: some 60 ms in G1 on an H100. One in a
// single wave has no short batches at its end, so it can be as short as one window of a sealing H.
// Urgent work waits for up to two launches.
constexpr uint64_t kMaxSteps = 4096;
constexpr uint64_t kMaxStepsInOneWave = 1536;

ChainLoad load_of(const MsmPlan& plan, uint32_t longest, uint64_t entries, uint32_t pieces,
                  uint32_t chains) {
  const auto parts = static_cast<uint32_t>(std::clamp<uint64_t>(
      divide_up(static_cast<uint64_t>(plan.share * entries),
                (plan.waves == 1 ? kMaxStepsInOneWave : kMaxSteps) * plan.threads),
      1, Schedule::kMaxLaunches));
  const uint32_t rows = (chains > pieces ? chains - pieces : chains) / parts / plan.threads;
  const uint32_t waves = std::clamp<uint32_t>(std::bit_width(rows / kFewestRows), 1, 6);
  return {longest, pieces, chains, plan.waves > 0 ? plan.waves : waves, parts};
}

}  // namespace

SortPlan SortPlan::of(const BucketLayout& layout, uint64_t entries, uint32_t longest) {
  // As few bins as hold the entries, but enough to fill a device.
  const uint64_t bin_entries = std::clamp<uint64_t>(entries / 512, 2048, kBinEntries);
  const uint32_t wanted = std::bit_width((divide_up(entries, layout.groups()) - 1) / bin_entries);
  // With more than 2^10 buckets, little shared memory is left for a bin's entries.
  const uint32_t least = layout.most_bits() - std::min(layout.most_bits(), 10U);
  return {layout, std::min({std::max(wanted, least), kMaxBinBits, layout.fewest_bits()}), longest};
}

ChainLoad MsmPlan::load(const SortPlan& by, uint64_t entries) const {
  const auto pieces = static_cast<uint32_t>(entries / by.longest_chain);
  const auto chains = std::min<uint64_t>(entries, uint64_t{by.layout.size()} + pieces);
  return load_of(*this, by.longest_chain, entries, pieces, chains);
}

ChainLoad MsmPlan::fold_load() const {
  const uint32_t chains = folded().size();
  return load_of(*this, 1U << fold_bits, uint64_t{chains} << fold_bits, chains, chains);
}

uint64_t MsmPlan::bytes() const {
  Arena counter;
  const MsmBuffers buffers(*this, counter);
  return counter.used();
}

MsmBuffers::MsmBuffers(const MsmPlan& plan, Arena& arena) {
  const BucketLayout& layout = plan.sort.layout;
  const uint64_t scalars = plan.merge ? uint64_t{layout.sets} * plan.pass_points : 0;
  const uint64_t merged = uint64_t{layout.sets} * plan.merged_points();
  const auto tiles = [&](uint32_t size) {
    return divide_up(plan.pass_points, size) + divide_up(plan.merged_points(), size);
  };
  const uint64_t most_entries = uint64_t{plan.pass_points + plan.merged_points()} * layout.groups();
  const ChainLoad pass = plan.load(plan.sort, most_entries);
  const ChainLoad merging = plan.merge ? plan.load(*plan.merge, scalars) : ChainLoad{};
  const uint64_t fold_chains = plan.affine ? plan.folded().size() : 0;
  const uint64_t affine_chains =
      std::max<uint64_t>({plan.affine ? pass.most_chains : 0, merging.most_chains, fold_chains});

  const auto points = [&](Arena& from, uint64_t count) {
    return from.take<std::byte>(count * plan.point_bytes);
  };
  buckets = arena.take<std::byte>(plan.bucket_bytes());
  planes = arena.take<std::byte>(plan.plane_bytes());
  schedule = arena.take<Schedule>(1);
  references = arena.take<uint32_t>(std::max(most_entries, fold_chains << plan.fold_bits));
  bucket_of = arena.take<uint32_t>(std::max(pass.most_chains, merging.most_chains));
  partials = points(arena, std::max<uint64_t>({uint64_t{pass.most_pieces} * (plan.affine ? 1 : 2),
                                               merging.most_pieces, fold_chains}));
  merged_points = points(arena, merged);
  merged_scalars = arena.take<uint32_t>(ScalarsView::words_for(merged));

  std::array<Arena, 5> uses;
  uses.fill(arena);
  table_bits = std::min<uint32_t>(kMaxTableBits, std::bit_width(scalars) + 1);
  table = uses[0].take<uint32_t>(uint64_t{1} << table_bits);
  numbers = uses[0].take<uint32_t>(scalars + 1);
  scan = uses[0].take<uint32_t>(plan.merge ? Stream::scratch_bytes(scalars + 1) / 4 : 0);

  const uint64_t bins = std::max(plan.sort.bins(), plan.merge ? plan.merge->bins() : 0);
  const auto in_a_tile = [](const SortPlan& sort) {
    return sort.layout.groups() << sort.tile_bin_bits();
  };
  const uint64_t tile_bins =
      std::max(in_a_tile(plan.sort), plan.merge ? in_a_tile(*plan.merge) : 0);
  entries = uses[1].take<uint32_t>(most_entries);
  counts = uses[1].take<uint32_t>(std::max<uint64_t>(layout.size(), merged));
  tile_starts =
      uses[1].take<uint32_t>(tiles(SortPlan::kTilePoints) * (tile_bins + layout.groups()));
  long_tile_starts =
      uses[1].take<uint32_t>(tiles(SortPlan::kLongTilePoints) * (bins + layout.groups()));

  begun = points(uses[2], affine_chains > 0 ? uint64_t{plan.batch} * plan.threads : 0);

  uint64_t slices = std::max(pass.most_pieces, merging.most_pieces);
  for (Carries& carry : carries) {
    slices = std::min<uint64_t>(divide_up(slices, kShortestSlice), plan.threads);
    carry = {uses[3].take<uint32_t>(slices), points(uses[3], 2 * slices)};
  }

  folded = points(uses[4], 2 * fold_chains);
  arena = std::ranges::max(uses, {}, &Arena::used);
}

}  // namespace filprove::cuda
