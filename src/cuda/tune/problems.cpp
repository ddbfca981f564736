#include "cuda/tune/problems.h"

#include <algorithm>
#include <limits>
#include <random>

#include "cuda/key/domain_tables.h"
#include "cuda/prove/msm.h"

namespace filprove::cuda {
namespace {

constexpr uint32_t kMaxPeriod = 1 << 16;

std::vector<Fr> random_values(size_t count) {
  std::mt19937_64 random(count);
  std::vector<Fr> values(count);
  for (Fr& value : values)
    value = Fr::from_limbs({random(), random(), random(), random() >> 2}).square();
  return values;
}

// Fills the array with the pattern, over and over.
template <class T>
T* repeated(Step& step, const std::vector<T>& pattern, size_t count, Arena& arena) {
  T* const all = arena.take<T>(count);
  step.upload(all, pattern.data(), std::span(pattern).size_bytes());
  for (size_t done = pattern.size(); done < count; done *= 2) {
    step.stream().copy(all + done, all, sizeof(T) * std::min(done, count - done));
  }
  return all;
}

}  // namespace

// Point k m + j is (start + j) G, and its scalar is u_j v_k.
MsmProblem::MsmProblem(Step& step, unsigned log_size, double share, Arena arena)
    : step_(step), share_(share) {
  const uint32_t size = 1U << log_size;
  const uint32_t period = std::clamp<uint32_t>(size / 4, ScalarsView::kTile, kMaxPeriod);
  const Fr start = random_values(1)[0];
  std::vector<G1> multiples(period, G1::generator() * start);
  for (size_t j = 1; j < period; ++j) multiples[j] = multiples[j - 1] + G1::generator();
  std::vector<G1Affine> pattern(period);
  to_affine<Group1>(multiples, pattern);
  points_ = {reinterpret_cast<std::byte*>(repeated(step, pattern, size, arena)), 0, size};

  std::vector<Fr> u = random_values(period);
  Fr over_j;
  for (uint32_t j = 0; j < period; ++j) {
    if (j % 100 >= 100 * share) u[j] = Fr();
    over_j += u[j] * (start + Fr(j));
  }
  scalars_ = {arena.take<uint32_t>(ScalarsView::words_for(size)), size};
  arena_ = arena;
  const Fr* const u_on_device = step.upload(arena, u);
  uint32_t* words = scalars_.words;
  Fr over_k;
  for (const Fr& v : random_values(size / period)) {
    enqueue_scalars(step.stream(), u_on_device, v, 0, {words, period});
    words += ScalarsView::words_for(period);
    over_k += v;
  }
  expected_ = G1::generator() * (over_j * over_k);
}

MsmShape MsmProblem::shape() const {
  return {.points = points_.count,
          .longest_run = points_.count,
          .window_bits = step_.device().tuning().window_h,
          .share = share_};
}

BandsPlan MsmProblem::plan() const {
  return plan_bands(shape(), arena_.left(), step_.device().traits(), step_.device().tuning());
}

void MsmProblem::run() { sum_ = sum_in_bands(step_, shape(), points_, scalars_, arena_); }

// An odd period, so that no coefficient is zero.
NttProblem::NttProblem(Step& step, unsigned log_size, Arena arena)
    : step_(step),
      size_(1U << log_size),
      domain_(place_domain(log_size, &step, arena)),
      pattern_(random_values(std::min(size_, kMaxPeriod) - 1)) {
  values_ = repeated(step, pattern_, size_, arena);
}

void NttProblem::run() {
  for (int pair = 0; pair < 2; ++pair) {
    enqueue_onto_coset(step_.stream(), scheduled(domain_, step_.device().tuning()), values_);
    step_.pace();
  }
  ++turns_;
}

// A wrong value anywhere before the last pass spreads over all.
bool NttProblem::is_right() {
  std::vector<Fr> found(pattern_.size());
  const size_t first = size_ - found.size();
  step_.download(found.data(), values_ + first, std::span(found).size_bytes());
  for (size_t i = 0; i < found.size(); ++i) {
    if (found[i] != pattern_[(first + i + turns_) % size_ % pattern_.size()]) return false;
  }
  return true;
}

double time_problem(Step& step, Problem& problem, int runs) {
  double shortest = std::numeric_limits<double>::infinity();
  for (int run = 0; run <= runs; ++run) {
    step.wait();
    const Clock::time_point start = Clock::now();
    problem.run();
    step.wait();
    const std::chrono::duration<double> took = Clock::now() - start;
    if (!problem.is_right())
      fail(Fault::kDevice, "the GPU got a wrong result in a test of its speed");
    if (run > 0) shortest = std::min(shortest, took.count());
  }
  return shortest;
}

}  // namespace filprove::cuda
