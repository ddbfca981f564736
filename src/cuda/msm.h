// A sum of points on the device, by a plan.
#pragma once

#include <vector>

#include "cuda/bases.h"
#include "cuda/kernels/scalars.h"
#include "math/curve.h"

namespace filprove::cuda {

template <class Group>
class Msm {
 public:
  // Plans for all of the arena, lets `add` add the runs, and returns one sum for each set. It is
  // one span.
  static std::vector<Point<Group>> compute(Step& step, Phase phase, const MsmShape& shape,
                                           Arena arena, const std::function<void(Msm&)>& add);

  [[nodiscard]] const MsmPlan& plan() const { return plan_; }
  [[nodiscard]] const MsmBuffers& buffers() const { return buffers_; }

  void add_scaled(const Run& run, const ScalarsView& scalars);
  // For a shape of bits. `range` gives the bitmaps; `members` is the host's copy of range.members.
  void add_chosen(const Run& run, const WitnessesView& witnesses, const r1cs::Bitmap* members,
                  VariableRange range, std::byte* field_points);

 private:
  Msm(Step& step, const MsmShape& shape, Arena arena);

  std::vector<Point<Group>> read_sums();
  // Calls enqueue_entries(range, points) and adds those entries, for each pass over the run.
  template <class Entries>
  void for_passes(const Run& run, const Entries& enqueue_entries);

  Step& step_;
  MsmShape shape_;
  MsmPlan plan_;
  MsmBuffers buffers_;
};

// The sum of scalars[i] * bases[i], as one span. Scalars with gaps need all bases on the device.
template <class Group>
Point<Group> sum_over(Step& step, Phase phase, const Bases& bases, const ScalarsView& scalars,
                      int64_t window_bits, Arena arena);

}  // namespace filprove::cuda
