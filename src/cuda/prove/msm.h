// A sum of points on the device, by a plan.
#pragma once

#include <optional>
#include <vector>

#include "cuda/device/step.h"
#include "cuda/kernels/buckets.h"
#include "cuda/kernels/scalars.h"
#include "cuda/plan/msm_plan.h"
#include "math/curve.h"

namespace filprove::cuda {

// Takes the shape's points in runs, in any order, and puts its work on the step's stream. Several
// sums with arenas of their own may be under way at once. It records no spans.
template <class Group>
class Msm {
 public:
  // Plans for all of the arena, which is in use until sums() returns.
  Msm(Step& step, const MsmShape& shape, Arena arena);

  // For one band of a plan.
  Msm(Step& step, Stream& stream, const MsmPlan& plan, Arena arena);

  Msm(const Msm&) = delete;
  Msm& operator=(const Msm&) = delete;

  [[nodiscard]] const MsmPlan& plan() const { return plan_; }

  // The run's memory is free again once the stream has done what these put on it. If the shape has
  // repeats, the run's scalars are overwritten.
  void add_scaled(const Run& run, const ScalarsView& scalars);
  // The same in pieces, so that two sums can take turns: start(), then advance() until it returns
  // false. Each call that returns true has launched one long kernel.
  void start(const Run& run, const ScalarsView& scalars);
  bool advance();
  // For a shape of bits. The points belong to the variables in `members`, or to all if it is null;
  // `on_device` is its copy.
  void add_chosen(const Run& run, const WitnessesView& witnesses, const r1cs::Bitmap* members,
                  const r1cs::BitmapWord* on_device);

  // One sum for each set. Waits for the stream, and is the last call.
  std::vector<Point<Group>> sums();
  // In place of sums(): leaves the planes of kernels/buckets.h in device memory, and does not wait.
  void fold_into(std::byte* planes);

 private:
  // Takes the next pass off the front.
  Run next_pass(Run& run) const;
  void sort_next_pass();
  // The chains that a sort of at most `entries` entries has left are the next to be added up.
  void take_chains(uint64_t entries, const std::byte* points);
  bool add_next_part();

  Step& step_;
  Stream& stream_;
  MsmShape shape_;
  MsmPlan plan_;
  MsmBuffers buffers_;
  bool is_empty_ = true;
  Run left_;  // of the run that was started
  ScalarsView scalars_;
  std::optional<ChainWork> chains_;
  uint32_t part_ = 0;
};

// The sum over a run that has all of the shape's points, by plan_bands. Waits for the stream.
G1 sum_in_bands(Step& step, const MsmShape& shape, const Run& run, const ScalarsView& scalars,
                Arena arena);

}  // namespace filprove::cuda
