// Work for timing kernels. The data are random, are made on the device in moments, and have a
// result that the host knows without doing the work.
#pragma once

#include <vector>

#include "cuda/device/step.h"
#include "cuda/kernels/ntt.h"
#include "cuda/kernels/views.h"
#include "cuda/plan/msm_plan.h"
#include "math/curve.h"

namespace filprove::cuda {

class Problem {
 public:
  Problem() = default;
  Problem(const Problem&) = delete;
  Problem& operator=(const Problem&) = delete;
  virtual ~Problem() = default;

  // Does the work once, with the device's tuning. It may leave some of it on the stream.
  virtual void run() = 0;
  // Of the last run.
  virtual bool is_right() = 0;
  // What the planner expects a run to take; zero if it has no estimate.
  [[nodiscard]] virtual double estimate() const { return 0; }
};

// A sum of 2^log_size points in G1, as that over H is. Only `share` of the scalars are not zero.
class MsmProblem final : public Problem {
 public:
  // With less, its plan would be unlike that of a proof.
  static constexpr uint64_t kBytesForAPoint = 256;

  MsmProblem(Step& step, unsigned log_size, double share, Arena arena);

  void run() override;
  bool is_right() override { return sum_ == expected_; }
  [[nodiscard]] double estimate() const override { return plan().seconds; }
  [[nodiscard]] BandsPlan plan() const;

 private:
  [[nodiscard]] MsmShape shape() const;

  Step& step_;
  double share_;
  Run points_;
  ScalarsView scalars_;
  Arena arena_;
  G1 expected_;
  G1 sum_;
};

// Two pairs of transforms of 2^log_size values. Each pair moves a polynomial onto the coset, so
// together they turn its values by one place.
class NttProblem final : public Problem {
 public:
  NttProblem(Step& step, unsigned log_size, Arena arena);

  void run() override;
  bool is_right() override;

 private:
  Step& step_;
  uint32_t size_;
  NttDomain domain_;
  Fr* values_;
  std::vector<Fr> pattern_;  // which the values repeat
  uint32_t turns_ = 0;
};

// The shortest of that many runs, after one that is not timed. Throws kDevice if one is wrong.
double time_problem(Step& step, Problem& problem, int runs);

}  // namespace filprove::cuda
