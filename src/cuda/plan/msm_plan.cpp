#include "cuda/plan/msm_plan.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <map>
#include <vector>

#include "cuda/plan/occupancy.h"

namespace filprove::cuda {
namespace {

using groth16::Tuning;

// The unit of cost is a product in the base field: 300 multiply-adds and what goes with them.
constexpr double kCyclesPerProduct = 9.4;  // on a multiprocessor of an H100, in a loop of products
// Counted from the formulas.
constexpr double kFullAddition = 14;
constexpr double kInversion = 40;
constexpr double kG2Factor = 3;
// From Nsight Compute: the bytes that an affine addition in G1 moves, and the share of the data
// sheet's bandwidth that such scattered reads can have.
constexpr double kAffineTraffic = 456;
constexpr double kUsableBandwidth = 0.75;
// Fitted to kernels_bench on an H100, from 2^20 to 2^27 points.
constexpr double kAffineAddition = 5.85;
constexpr double kMixedAddition = 9.2;
constexpr double kAffineChain = 3;  // fetching and storing its bucket
constexpr double kSortedEntry = 0.45;
constexpr double kSortedBucket = 0.5;
constexpr double kBesideAnother = 0.98;  // of the additions, whose waits the other stream fills
// These four are for each of the device's threads.
constexpr double kSweep = 16;           // its share of an inversion
constexpr double kSweepWait = 20;       // the whole inversion, when no other block has work
constexpr double kPassOverhead = 100;   // launches and half-empty kernels
constexpr double kBandOverhead = 1400;  // of two streams, which fall out of step at a fold
// Counted in real witnesses: the least share of repeated values, which is WindowPoSt's.
constexpr double kRepeatedShare = 0.14;
constexpr double kHashedScalar = 1.5;

constexpr uint32_t kSignedScalarBits = 255;
constexpr uint32_t kMaxBucketBits = 23;
// Chain numbers and references are 32-bit, and a table of equal scalars has 26 for each.
constexpr uint64_t kMaxEntries = uint64_t{1} << 30;
constexpr uint64_t kMaxBuckets = uint64_t{1} << 28;
constexpr uint64_t kMaxMergedScalars = (uint64_t{1} << 26) - 1;
constexpr uint32_t kMergeChain = 32;
constexpr uint32_t kFoldBits = 5;
constexpr uint32_t kUsualBatch = 128;
// Fewer points gain nothing from bands.
constexpr uint32_t kMinPointsForBands = 1 << 22;

class Planner {
 public:
  struct Band {
    auto operator<=>(const Band&) const = default;

    uint32_t bits;
    uint32_t windows;
    uint32_t streams;  // with two, the other's kernels take up what this one's leave idle
  };

  Planner(const MsmShape& shape, uint64_t budget, const Traits& traits, const Tuning& tuning,
          std::optional<Band> band = {})
      : shape_(shape),
        budget_(budget),
        traits_(traits),
        tuning_(tuning),
        band_(band),
        factor_(shape.point_bytes == 96 ? 1 : kG2Factor),
        products_per_second_(traits.multiprocessors * traits.cycles_per_second / kCyclesPerProduct),
        products_per_byte_(products_per_second_ / (traits.bytes_per_second * kUsableBandwidth)) {
    for (const BucketLayout& layout : layouts()) {
      for (const uint32_t points : pass_sizes(layout)) {
        for (const bool affine : {false, true}) {
          for (const bool merge : {false, true}) {
            if (allows(tuning.affine_rounds, affine) && may_merge(merge, points)) {
              consider(layout, points, affine, merge);
            }
          }
        }
      }
    }
  }

  [[nodiscard]] const std::optional<MsmPlan>& best() const { return best_; }
  [[nodiscard]] double seconds() const { return best_cost_ / products_per_second_; }

 private:
  static bool allows(int64_t setting, bool choice) {
    return setting == Tuning::kAuto || (setting > 0) == choice;
  }
  [[nodiscard]] bool is_alone() const { return !band_ || band_->streams == 1; }
  [[nodiscard]] bool may_merge(bool merge, uint32_t points) const {
    if (!shape_.repeats || shape_.bits) return !merge;
    return allows(tuning_.merge_equal, merge) &&
           (!merge || uint64_t{points} * shape_.sets <= kMaxMergedScalars);
  }

  [[nodiscard]] std::vector<BucketLayout> layouts() const {
    if (band_) return {{{band_->bits, band_->windows}, 1}};
    std::vector<BucketLayout> choices;
    const uint32_t enough = std::bit_width(shape_.points);
    if (shape_.bits) {
      // The bits above a pattern spread its points over many buckets.
      for (uint32_t bits = shape_.sets; bits <= std::clamp(enough, shape_.sets, kMaxBucketBits);
           ++bits) {
        choices.push_back(BucketLayout::single(bits));
      }
      return choices;
    }
    for (uint32_t width = 2; width <= kMaxBucketBits + 1; ++width) {
      const BucketLayout layout{Windows::of_width(kSignedScalarBits, width), shape_.sets};
      const bool wanted =
          shape_.window_bits == Tuning::kAuto ? width <= enough + 1 : width == shape_.window_bits;
      const bool is_new = choices.empty() || choices.back().groups() != layout.groups();
      if (wanted && is_new && uint64_t{layout.groups()} << layout.fewest_bits() <= kMaxBuckets) {
        choices.push_back(layout);
      }
    }
    return choices;
  }

  // Equal parts of the longest run, down to a thousandth; or only what the tuning asks for.
  [[nodiscard]] std::vector<uint32_t> pass_sizes(const BucketLayout& layout) const {
    const uint64_t run = std::max(shape_.longest_run, 1U);
    const bool is_set = tuning_.pass_entries != Tuning::kAuto;
    const uint64_t most =
        std::max<uint64_t>(1, (is_set ? tuning_.pass_entries : kMaxEntries) / layout.groups());
    std::vector<uint32_t> sizes;
    for (uint64_t parts = is_set ? divide_up(run, most) : std::bit_ceil(divide_up(run, most));
         parts <= std::min<uint64_t>(run, band_ ? 32 : 1024) || sizes.empty();
         parts += std::max<uint64_t>(1, std::bit_floor(parts) / 2)) {
      sizes.push_back(divide_up(run, parts));
      if (is_set) break;
    }
    return sizes;
  }

  void consider(const BucketLayout& layout, uint32_t points, bool affine, bool merge) {
    const auto not_zero = static_cast<uint64_t>(std::ceil(shape_.share * points));
    const uint64_t entries = not_zero * layout.groups();
    threads_ = traits_.multiprocessors * (affine ? traits_.affine_blocks : kAffineBlocks) *
               affine_threads(shape_.point_bytes);
    // An affine chain should hold the whole of a usual bucket. XYZZ chains must also be many enough
    // to fill the device twice.
    const uint64_t fitting = (2 * (not_zero >> layout.fewest_bits())) + 16;
    const uint64_t longest =
        affine ? std::max<uint64_t>(fitting, 32) : std::max<uint64_t>(entries / threads_ / 2, 8);
    MsmPlan plan{
        .point_bytes = shape_.point_bytes,
        .pass_points = points,
        .sort = SortPlan::of(layout, uint64_t{points} * layout.groups(),
                             std::min<uint64_t>(longest, Schedule::kLongestChain)),
        .affine = affine,
        .fold_bits = affine ? std::min(kFoldBits, layout.fewest_bits() / 2) : 0,
        .threads = threads_,
        .waves = static_cast<uint32_t>(std::max<int64_t>(tuning_.affine_waves, is_alone() ? 0 : 1)),
        .xyzz_blocks = static_cast<uint32_t>(std::max<int64_t>(tuning_.xyzz_blocks, 0)),
        .share = shape_.share};
    // Sums by the high bits are needed only for a window.
    const bool low_bits_suffice = shape_.bits && shape_.sets + plan.fold_bits <= layout.most_bits();
    plan.fold_directions = affine && !low_bits_suffice ? 2 : 1;
    if (merge) {
      const BucketLayout merged{{static_cast<uint32_t>(std::bit_width((points - 1) / 8)) + 1, 1},
                                shape_.sets};
      plan.merge = SortPlan::of(merged, uint64_t{points} * shape_.sets, kMergeChain);
    }

    // Shorter batches need less memory.
    const auto rows = static_cast<uint32_t>(divide_up(chains(plan.sort, entries), threads_));
    const uint32_t most = tuning_.affine_batch > 0 ? tuning_.affine_batch : kUsualBatch;
    for (uint32_t batch = most; batch >= std::min(most, 16U); batch /= 2) {
      plan.batch = std::min(std::max(rows, 8U), batch);
      const double cost = total_cost(plan) * (affine ? traits_.affine_cost : traits_.xyzz_cost);
      if (cost >= best_cost_) return;
      if (plan.bytes() > budget_) continue;
      best_ = plan;
      best_cost_ = cost;
      return;
    }
  }

  [[nodiscard]] static double pieces(const SortPlan& sort, double entries) {
    return std::max(0.0, (entries / sort.longest_chain) - (0.5 * sort.layout.size()));
  }
  [[nodiscard]] static double chains(const SortPlan& sort, double entries) {
    return pieces(sort, entries) - (sort.layout.size() * std::expm1(-entries / sort.layout.size()));
  }

  [[nodiscard]] double adding_cost(const MsmPlan& plan, bool affine, double entries, double count,
                                   const ChainLoad& load) const {
    const double end_traffic = count * plan.point_bytes * products_per_byte_;
    const double length = entries / count;
    if (!affine) {
      const double busy = std::max(entries, length * threads_ / 2);
      return (busy * kMixedAddition * factor_) + (2 * end_traffic);
    }
    const double traffic =
        entries * kAffineTraffic * (plan.point_bytes / 96.0) * products_per_byte_;
    const double steady = std::max((entries * kAffineAddition * factor_) + (count * kAffineChain),
                                   traffic + (2 * end_traffic));
    const double batches = std::max<double>(load.waves * load.parts, count / threads_ / plan.batch);
    const double inversions = batches * length * kSweep * threads_ * factor_;
    if (!is_alone()) return (kBesideAnother * steady) + inversions;
    // Blocks end unevenly, by a part of the last wave's share.
    return (steady * (1 + std::ldexp(0.5, -static_cast<int>(load.waves)))) + inversions +
           (((1.5 * length) + 8) * kSweepWait * threads_ * factor_);
  }

  [[nodiscard]] double pass_cost(const MsmPlan& plan, const SortPlan& sort, bool affine,
                                 double entries) const {
    const ChainLoad load = plan.load(sort, static_cast<uint64_t>(entries));
    return (entries * kSortedEntry) + (sort.layout.size() * kSortedBucket) +
           (threads_ * kPassOverhead * factor_) +
           adding_cost(plan, affine, entries, chains(sort, entries), load) +
           (pieces(sort, entries) * ((kFullAddition * factor_) + (affine ? kInversion : 0)));
  }

  [[nodiscard]] double total_cost(const MsmPlan& plan) const {
    const double scalars = static_cast<double>(plan.pass_points) * shape_.sets;
    const double kept = plan.merge ? 1 - kRepeatedShare : shape_.share;
    double pass = pass_cost(plan, plan.sort, plan.affine,
                            kept * plan.pass_points * plan.sort.layout.groups());
    if (plan.merge) {
      pass += (scalars * kHashedScalar) +
              pass_cost(plan, *plan.merge, true, 1.5 * kRepeatedShare * scalars);
    }
    const double left = plan.folded().size();
    double fold = left * 2 * kFullAddition * factor_;
    if (plan.affine) {
      fold += adding_cost(plan, true, left * (1U << plan.fold_bits), left, plan.fold_load());
      if (!is_alone()) fold += kBandOverhead * threads_;
    }
    // A bucket's first point is only copied, though after the first pass a step is spent on it.
    const auto filled_by = [&](double points) {
      return -std::expm1(-kept * points / (1U << plan.sort.layout.most_bits()));
    };
    const double copied = (filled_by(plan.pass_points) + filled_by(shape_.points)) / 2 *
                          plan.sort.layout.size() * factor_ * (plan.affine ? kAffineAddition : 0);
    return (pass * std::max(1.0, 1.0 * shape_.points / plan.pass_points)) + fold - copied;
  }

  const MsmShape& shape_;
  uint64_t budget_;
  const Traits& traits_;
  const Tuning& tuning_;
  std::optional<Band> band_;
  uint32_t threads_ = 0;  // for the plan under consideration
  double factor_;
  double products_per_second_;
  double products_per_byte_;
  std::optional<MsmPlan> best_;
  double best_cost_ = std::numeric_limits<double>::infinity();
};

}  // namespace

void fail_for_budget(const MsmShape& shape, uint64_t budget) {
  fail(Fault::kResource, "a sum of ", shape.points, " points does not fit in the ", budget >> 20,
       " MiB of GPU memory that are left for it, with these settings");
}

double msm_seconds(const MsmShape& shape, uint64_t budget, const Traits& traits,
                   const Tuning& tuning) {
  return Planner(shape, budget, traits, tuning).seconds();
}

MsmPlan plan_msm(const MsmShape& shape, uint64_t budget, const Traits& traits,
                 const Tuning& tuning) {
  const std::optional<MsmPlan> best = Planner(shape, budget, traits, tuning).best();
  if (!best) fail_for_budget(shape, budget);
  return *best;
}

BandsPlan plan_bands(const MsmShape& shape, uint64_t budget, const Traits& traits,
                     const Tuning& tuning) {
  // Every band's planes are kept until the end.
  constexpr uint64_t kPlaneBytes = 256 << 10;
  budget -= std::min(budget, kPlaneBytes);
  const Planner whole(shape, budget, traits, tuning);
  BandsPlan best{{}, whole.seconds()};
  if (!whole.best()) return best;
  best.bands = {*whole.best()};
  const bool is_set = tuning.bands != Tuning::kAuto;
  if (is_set ? tuning.bands == 1 : shape.points < kMinPointsForBands) return best;
  if (is_set) best.seconds = std::numeric_limits<double>::infinity();

  std::map<Planner::Band, Planner> planned;
  const auto consider = [&](const Windows& all, uint32_t count, uint32_t streams) {
    BandsPlan plan{.streams = streams};
    const uint64_t each = budget / streams / Arena::kAlignment * Arena::kAlignment;
    for (uint32_t i = 0; i < count; ++i) {
      const uint32_t first = all.count * i / count;
      const uint32_t end = all.count * (i + 1) / count;
      const Planner::Band band{all.start(end) - all.start(first), end - first, streams};
      const Planner& planner =
          planned.try_emplace(band, shape, each, traits, tuning, band).first->second;
      if (!planner.best()) return;
      plan.bands.emplace_back(*planner.best()).first_bit = all.start(first);
      plan.seconds += planner.seconds();
    }
    if (plan.seconds < best.seconds) best = plan;
  };
  // The windows that fit all at once, or up to two fewer.
  const uint32_t most = whole.best()->sort.layout.windows.count;
  const uint32_t fewest = std::max(shape.window_bits == Tuning::kAuto ? most - 2 : most,
                                   Windows::of_width(kSignedScalarBits, kMaxBucketBits + 1).count);
  for (uint32_t windows = fewest; windows <= most; ++windows) {
    for (const uint32_t count : is_set ? std::vector{static_cast<uint32_t>(tuning.bands)}
                                       : std::vector{2U, 3U, 4U, 6U, windows}) {
      // An odd band would be left alone at the end.
      const bool may_pair = tuning.msm_streams == 2 || (tuning.msm_streams != 1 && count % 2 == 0);
      if (tuning.msm_streams != 2)
        consider({kSignedScalarBits, windows}, std::min(count, windows), 1);
      if (may_pair) consider({kSignedScalarBits, windows}, std::min(count, windows), 2);
    }
  }
  return best;
}

}  // namespace filprove::cuda
