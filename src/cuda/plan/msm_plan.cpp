#include "cuda/plan/msm_plan.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <optional>
#include <vector>

#include "cuda/plan/occupancy.h"

namespace filprove::cuda {
namespace {

using groth16::Tuning;

// Costs are in products of the base field.
constexpr double kAffineAddition = 6.6;
constexpr double kMixedAddition = 10;
constexpr double kBucketFold = 28;
constexpr double kInversion = 40;
constexpr double kSortedEntry = 1.1;
constexpr double kPairedEntry = 0.2;
constexpr double kG2Factor = 2.8;
// Launches and half-empty kernels, for each of the device's threads.
constexpr double kPassOverhead = 150;
constexpr double kRoundOverhead = 20;
// An affine addition goes over its points twice, so on most cards memory limits it.
constexpr double kAffineTraffic = 560;
constexpr double kUsableBandwidth = 0.75;
constexpr double kCyclesPerProduct = 9.4;  // on one multiprocessor

constexpr uint32_t kSignedScalarBits = 255;
constexpr uint32_t kMostRounds = 12;
constexpr uint32_t kMostEntries = 1 << 27;
constexpr uint32_t kMostChunkPoints = 1 << 24;

uint64_t divide_up(uint64_t a, uint64_t b) { return (a + b - 1) / b; }

struct PassCost {
  uint32_t rounds = 0;
  double products = 0;
};

double field_factor(const MsmPlan& plan) { return plan.point_bytes == 96 ? 1 : kG2Factor; }

PassCost pass_cost(const MsmPlan& plan, double entries, uint32_t groups) {
  const double factor = field_factor(plan);
  PassCost cost{0, (entries * kSortedEntry) + (plan.threads * kPassOverhead * factor)};
  const bool forced = plan.affine_rounds != Tuning::kAuto;
  for (; cost.rounds < (forced ? plan.affine_rounds : kMostRounds); ++cost.rounds) {
    // Half of the buckets end in an entry without a partner.
    const double left = std::min(entries, (entries + (groups * plan.live_buckets / 2)) / 2);
    const double round = (left * plan.affine_cost * factor) + (entries * kPairedEntry) +
                         (plan.threads * kRoundOverhead) +
                         ((plan.threads + (left / plan.affine_batch)) * kInversion);
    if (!forced && round >= (entries - left) * kMixedAddition * factor) break;
    cost.products += round;
    entries = left;
  }
  cost.products += entries * kMixedAddition * factor;
  return cost;
}

// Of adding a run of points that is on the device.
double run_cost(const MsmPlan& plan, uint32_t points) {
  if (points == 0) return 0;
  const uint64_t pieces = divide_up(points, plan.pass_entries);
  const uint64_t piece = divide_up(points, pieces);
  const auto groups = std::min<uint32_t>(plan.pass_groups, plan.pass_entries / piece);
  const auto cost = [&](uint32_t count) {
    return count == 0 ? 0 : pass_cost(plan, static_cast<double>(piece * count), count).products;
  };
  const uint32_t full_passes = plan.groups / groups;
  return static_cast<double>(pieces) * ((full_passes * cost(groups)) + cost(plan.groups % groups));
}

double total_cost(const MsmPlan& plan, const MsmShape& shape) {
  const double buckets = plan.groups * (plan.live_buckets + (0.1 * (1U << plan.bucket_bits)));
  double cost = run_cost(plan, shape.resident) + (buckets * kBucketFold * field_factor(plan));
  if (plan.chunk_points > 0) {
    const double chunks = static_cast<double>(shape.points - shape.resident) / plan.chunk_points;
    // Nothing hides the copy of the first chunk, at about 0.7 products a byte.
    cost +=
        (chunks * run_cost(plan, plan.chunk_points)) + (0.7 * plan.chunk_points * plan.point_bytes);
  }
  return cost;
}

// `most`, and about its halves down to a thousandth; or only what the tuning asks for.
std::vector<uint32_t> sizes_up_to(uint64_t most, uint32_t cap, int64_t setting) {
  if (setting != Tuning::kAuto) return {static_cast<uint32_t>(std::min<uint64_t>(most, setting))};
  std::vector<uint32_t> sizes;
  most = std::min<uint64_t>(most, cap);
  for (uint64_t divisor = 1; divisor <= std::min<uint64_t>(most, 1024); divisor *= 2) {
    sizes.push_back(divide_up(most, divisor));
    if (divisor > 1) sizes.push_back(divide_up(3 * most, 2 * divisor));
  }
  return sizes;
}

std::vector<MsmPlan> bucket_choices(const MsmShape& shape, MsmPlan plan) {
  if (shape.bits) {
    plan.groups = 1;
    plan.bucket_bits = shape.sets;
    plan.live_buckets = 1U << shape.sets;
    return {plan};
  }
  std::vector<MsmPlan> choices;
  for (uint32_t width = 2; width <= 24; ++width) {
    const bool wanted = shape.window_bits == Tuning::kAuto ? (1U << (width - 2)) <= shape.points
                                                           : width == shape.window_bits;
    const Windows windows = Windows::of_width(kSignedScalarBits, width);
    if (!wanted || windows.count == plan.windows.count) continue;
    plan.windows = windows;
    plan.groups = shape.sets * windows.count;
    plan.bucket_bits = windows.widest() - 1;
    plan.live_buckets = 0;
    for (uint32_t window = 0; window < windows.count; ++window) {
      plan.live_buckets += std::ldexp(0.5, static_cast<int>(windows.width(window))) / windows.count;
    }
    // Bucket numbers are 32-bit.
    if (uint64_t{plan.groups} << plan.bucket_bits < (1U << 31)) choices.push_back(plan);
  }
  return choices;
}

}  // namespace

uint32_t MsmPlan::rounds(uint32_t entries, uint32_t groups_in_pass) const {
  return pass_cost(*this, entries, groups_in_pass).rounds;
}

MsmPlan::Waves MsmPlan::waves(uint32_t pairs) const {
  // An inversion costs as much as four steps, so blocks must not be too short.
  const uint32_t steps = divide_up(pairs, kBlockThreads);
  const auto blocks = std::min<uint32_t>(wave_blocks, divide_up(steps, 16));
  return {blocks, std::max<uint32_t>(1, std::bit_width(steps / blocks / 64))};
}

uint32_t MsmPlan::slices(uint32_t entries) const {
  // Long slices are cut further, so that the device evens out its blocks.
  return std::min<uint32_t>(divide_up(entries, kShortestSlice),
                            threads * std::clamp(entries / threads / 64, 1U, 6U));
}

uint64_t MsmPlan::bytes() const {
  Arena counter;
  const MsmBuffers buffers(*this, counter);
  return counter.used();
}

MsmBuffers::MsmBuffers(const MsmPlan& plan, Arena& arena) {
  const auto points = [&](uint64_t count) {
    return arena.take<std::byte>(count * plan.point_bytes);
  };
  const auto words = [&](uint64_t count) {
    return SortBuffer{arena.take<uint32_t>(count), arena.take<uint32_t>(count)};
  };
  const uint64_t pass_buckets = uint64_t{plan.pass_groups} << plan.bucket_bits;
  buckets = points(2 * (uint64_t{plan.groups} << plan.bucket_bits));
  planes = points(uint64_t{2} * plan.groups * (plan.bucket_bits + 1));
  keys = words(plan.pass_entries);
  references = words(plan.pass_entries);
  starts = words(pass_buckets + 1);
  scratch = arena.take<std::byte>(
      Stream::scratch_bytes(std::max<uint64_t>(plan.pass_entries, pass_buckets + 1)));
  if (plan.affine_rounds != 0) {
    uint64_t most = plan.pass_entries;
    for (std::byte*& half : halves) {
      most = (most + std::min(most, pass_buckets)) / 2;
      if (pairs == nullptr) pairs = arena.take<Pair>(most);
      half = points(most + kBlockThreads);
    }
  }
  uint64_t slices = plan.slices(plan.pass_entries);
  for (Carries& carry : carries) {
    carry = {arena.take<uint32_t>(slices), points(2 * slices)};
    slices = divide_up(slices, MsmPlan::kShortestSlice);
  }
  for (std::byte*& chunk : chunks) chunk = points(plan.chunk_points);
}

MsmPlan plan_msm(const MsmShape& shape, uint64_t budget, const Traits& traits,
                 const Tuning& tuning) {
  const double products_per_byte = traits.multiprocessors * traits.cycles_per_second /
                                   kCyclesPerProduct / (traits.bytes_per_second * kUsableBandwidth);
  const double traffic = kAffineTraffic * (shape.point_bytes == 96 ? 1 : 2 / kG2Factor);
  const MsmPlan common{
      .point_bytes = shape.point_bytes,
      .threads = traits.multiprocessors * curve_blocks(shape.point_bytes) * kBlockThreads,
      .wave_blocks = traits.multiprocessors * affine_blocks(shape.point_bytes),
      .affine_batch = static_cast<uint32_t>(tuning.affine_batch > 0 ? tuning.affine_batch : 512),
      .affine_cost = std::max(kAffineAddition, traffic * products_per_byte)};
  const uint32_t streamed = shape.points - shape.resident;
  const std::vector<uint32_t> chunk_sizes =
      streamed == 0 ? std::vector{0U}
                    : sizes_up_to(streamed, kMostChunkPoints, tuning.chunk_points);

  std::optional<MsmPlan> best;
  double best_cost = 0;
  const auto consider = [&](MsmPlan plan, int64_t affine_rounds) {
    plan.affine_rounds = affine_rounds;
    if (plan.bytes() > budget) return;
    const double cost = total_cost(plan, shape);
    if (best && cost >= best_cost) return;
    best = plan;
    best_cost = cost;
  };
  for (MsmPlan plan : bucket_choices(shape, common)) {
    for (const uint32_t chunk : chunk_sizes) {
      plan.chunk_points = chunk;
      const uint32_t longest = std::max(shape.resident, chunk);
      for (const uint32_t entries :
           sizes_up_to(uint64_t{longest} * plan.groups, kMostEntries, tuning.pass_entries)) {
        plan.pass_groups = std::clamp(entries / (chunk > 0 ? chunk : longest), 1U, plan.groups);
        plan.pass_entries = std::min<uint64_t>(entries, uint64_t{longest} * plan.pass_groups);
        // Without affine rounds a pass takes a sixth of the memory.
        if (tuning.affine_rounds == Tuning::kAuto) consider(plan, 0);
        consider(plan, tuning.affine_rounds);
      }
    }
  }
  if (!best) {
    fail(Fault::kResource, "a sum of ", shape.points, " points does not fit in the ", budget >> 20,
         " MiB of GPU memory that are left for it, with these settings");
  }
  return *best;
}

}  // namespace filprove::cuda
