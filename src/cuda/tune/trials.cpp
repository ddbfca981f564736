#include "cuda/tune/trials.h"

#include <algorithm>
#include <cmath>

#include "base/bytes.h"
#include "cuda/plan/circuit_plan.h"
#include "cuda/tune/poseidon_problem.h"
#include "cuda/tune/problems.h"

namespace filprove::cuda {
namespace {

using groth16::Tuning;

// The values of one setting. Those of earlier trials are at their best meanwhile.
struct Trial {
  std::string_view name;
  std::unique_ptr<Problem> (*prepare)(Step& step, unsigned log_size, Arena arena);
  Tuning fixed;  // for this trial only
  const char* setting;
  std::vector<int64_t> values;  // the usual one first
  const char* cost = nullptr;   // the choice that gets the best time over the planner's estimate
};

std::unique_ptr<Problem> msm(Step& step, unsigned log_size, Arena arena) {
  return std::make_unique<MsmProblem>(step, log_size, h_share({.is_mostly_bits = true}, true),
                                      arena);
}

std::unique_ptr<Problem> ntt(Step& step, unsigned log_size, Arena arena) {
  return std::make_unique<NttProblem>(step, log_size + 2, arena);
}

// The columns of tree C, which are most of a sector's hashes.
std::unique_ptr<Problem> poseidon(Step& step, unsigned log_size, Arena arena) {
  return std::make_unique<PoseidonProblem>(step, 11, 1U << (log_size - 5), arena);
}

// Small batches and slices are for cards whose L2 cache can hold them.
std::vector<Trial> all_trials() {
  return {
      {"affine MSM",
       msm,
       {.affine_rounds = 1},
       "affine_batch",
       {128, 256, 64, 32, 16, 8},
       kAffineCost},
      {"XYZZ MSM", msm, {.affine_rounds = 0}, "xyzz_blocks", {3, 2, 4}, kXyzzCost},
      {"NTT", ntt, {}, "ntt_blocks", {2, 1}},
      {"NTT", ntt, {}, "ntt_slice", {9, 3, 2, 1, 0}},
      {"Poseidon", poseidon, {}, "tree_warps", {12, 8, 4}},
  };
}

// A value must be this much quicker than the best before it, so that noise chooses nothing.
constexpr double kMargin = 0.99;
constexpr int kTimedRuns = 2;
// For want of memory. Smaller sums would be timed mostly by their launches.
constexpr unsigned kMaxHalvings = 3;

uint64_t bytes_for(unsigned log_size) {
  return (MsmProblem::kBytesForAPoint << log_size) + (64 * kMiB);
}

bool has_room(Device& device, unsigned log_size) {
  return device.scratch_bytes() + device.room() >= bytes_for(log_size);
}

Arena scratch_for(Device& device, unsigned log_size) {
  return device.scratch(bytes_for(log_size), bytes_for(log_size));
}

// Doubles an MSM until it takes long enough to time, so that a slow card is done as soon as a quick
// one.
unsigned find_log_size(Step& step, unsigned largest) {
  constexpr unsigned kSmallest = 6;
  constexpr double kLongEnough = 0.06;
  Device& device = step.device();
  device.tune({.pinned_staging = device.tuning().pinned_staging});
  unsigned log_size = kSmallest;
  for (; log_size < largest; ++log_size) {
    const auto problem = msm(step, log_size, scratch_for(device, log_size));
    if (time_problem(step, *problem, 1) > kLongEnough) break;
    if (log_size + kMaxHalvings >= largest && !has_room(device, log_size + 1)) break;
  }
  return log_size;
}

}  // namespace

std::vector<groth16::Measurement> Trials::run(Work& work) {
  const Tuning asked = device_.asked_tuning();
  Choices choices = device_.choices();
  const auto settle = [&] {
    device_.tune(asked);
    device_.adopt(choices);
  };
  std::vector<groth16::Measurement> report;
  try {
    device_.adopt({});
    choices = choose(work, report);
  } catch (...) {
    settle();
    throw;
  }
  settle();
  timings_.clear();
  return report;
}

Choices Trials::choose(Work& work, std::vector<groth16::Measurement>& report) {
  Step step(device_, work);
  if (timings_.empty() || !has_room(device_, timed_log_size_)) {
    timings_.clear();
    timed_log_size_ = find_log_size(step, log_size_);
  }
  const unsigned log_size = timed_log_size_;
  const Arena arena = scratch_for(device_, log_size);

  Choices choices;
  std::vector<std::string> settled;
  const std::vector<Trial> trials = all_trials();
  for (size_t index = 0; index < trials.size(); ++index) {
    const Trial& trial = trials[index];
    work.progress("timing the kernels", index, trials.size());
    std::unique_ptr<Problem> problem;
    const size_t first = report.size();
    size_t best = first;
    for (const int64_t value : trial.values) {
      const std::string assignment = concat(trial.setting, "=", value);
      if (!timings_.contains({index, value})) {
        Tuning tuning = trial.fixed;
        tuning.pinned_staging = device_.tuning().pinned_staging;
        for (const std::string& earlier : settled) tuning.set(earlier);
        tuning.set(assignment);
        device_.tune(tuning);
        if (!problem) problem = trial.prepare(step, log_size, arena);
        const double seconds = time_problem(step, *problem, kTimedRuns);
        timings_[{index, value}] = {seconds, problem->estimate()};
      }
      report.push_back({std::string(trial.name), assignment, timings_[{index, value}].seconds});
      if (report.back().seconds < kMargin * report[best].seconds) best = report.size() - 1;
    }
    report[best].is_chosen = true;
    settled.push_back(report[best].settings);
    const int64_t value = choices[trial.setting] = trial.values[best - first];
    if (trial.cost == nullptr) continue;
    const Timing& timing = timings_[{index, value}];
    choices[trial.cost] =
        std::max<int64_t>(std::llround(100 * timing.seconds / timing.estimate), 1);
  }
  return choices;
}

}  // namespace filprove::cuda
