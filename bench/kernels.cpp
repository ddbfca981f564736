// Times the GPU's sum of G1 points and its NTT, on random data that is on the device already. Each
// result is checked: a sum against arithmetic in the exponent, a transform by undoing it.
//
//   kernels_bench LOG_SIZE[,LOG_SIZE...] [NAME=VALUE[,NAME=VALUE...]]...
//
// Each further argument is a tuning with which the sum is timed again. Prints a JSON line a result.
#include <algorithm>
#include <iostream>
#include <mutex>
#include <random>
#include <ranges>

#include "cuda/kernels/decode.h"
#include "cuda/kernels/key_points.h"
#include "cuda/key/domain_tables.h"
#include "cuda/prove/msm.h"
#include "math/fixed_base.h"

namespace filprove::cuda {
namespace {

constexpr size_t kRuns = 5;

std::vector<std::string> comma_separated(std::string_view text) {
  std::vector<std::string> parts;
  for (const auto part : std::views::split(text, ',')) parts.emplace_back(part.begin(), part.end());
  return parts;
}

class Problem {
 public:
  Problem(Step& step, unsigned log_size, Arena arena)
      : step_(step),
        log_size_(log_size),
        size_(1U << log_size),
        arena_(arena),
        points_(arena_.take<std::byte>(size_ * sizeof(G1Affine))),
        values_(arena_.take<Fr>(size_)) {
    FixedBase<Group1> generator(G1::generator());
    generator.fit(size_);
    const G1Affine* table = step.upload(arena_, generator.table());
    std::vector<Fr> logs(std::min(size_, 1U << 20));
    first_values_.resize(logs.size());
    Fr exponent;
    for (uint32_t first = size_; first > 0;) {
      first -= logs.size();
      exponent += draw(first, logs, first_values_);
      step.upload(values_ + first, first_values_.data(), std::span(logs).size_bytes());
      Arena passing = arena_;
      enqueue_multiples(step.stream(), table, generator.windows(), step.upload(passing, logs),
                        logs.size(), reinterpret_cast<G1Affine*>(points_) + first);
    }
    enqueue_decode(step.stream(), points_, size_, sizeof(G1Affine));
    sum_ = G1::generator() * exponent;
  }

  // From scalars in Montgomery form to the sum on the host.
  bool time_msm(const std::string& settings) {
    groth16::Tuning tuning;
    for (const std::string& assignment : comma_separated(settings)) tuning.set(assignment);
    step_.device().tune(tuning);
    Arena arena = arena_;
    const ScalarsView scalars{arena.take<uint32_t>(ScalarsView::kWords * size_), size_};
    const MsmShape shape{.points = size_, .longest_run = size_, .window_bits = tuning.window_h};
    bool right = true;
    MsmPlan plan;
    const double ms = median_ms([&] {
      enqueue_scalars(step_.stream(), values_, Fr::one(), 0, scalars);
      Msm<Group1> msm(step_, shape, arena);
      msm.add_scaled({points_, 0, size_}, scalars);
      right &= sum_ == msm.sums()[0];
      plan = msm.plan();
    });
    return report("msm_g1", ms, right,
                  concat(R"(, "settings": ")", settings, R"(", "windows": )",
                         plan.sort.layout.windows.count, R"(, "affine": )",
                         plan.affine ? "true" : "false", R"(, "pass_points": )", plan.pass_points,
                         R"(, "batch": )", plan.batch, R"(, "scratch_bytes": )", plan.bytes()));
  }

  bool time_ntt() {
    Arena arena = arena_;
    const NttDomain tables = place_domain(log_size_, &step_, arena);
    const double to =
        median_ms([&] { enqueue_to_reversed(step_.stream(), tables.forward, values_); });
    const double from =
        median_ms([&] { enqueue_from_reversed(step_.stream(), tables.inverse, values_); });
    std::vector<Fr> values(first_values_.size());
    step_.download(values.data(), values_, std::span(values).size_bytes());
    const Fr growth = Fr(size_).pow(kRuns + 1);
    const bool right = std::ranges::equal(values, first_values_, {}, {},
                                          [&](const Fr& value) { return value * growth; });
    report("ntt_to_reversed", to, right);
    return report("ntt_from_reversed", from, right);
  }

 private:
  // Fills both with random values, and returns their inner product.
  static Fr draw(uint64_t seed, std::span<Fr> logs, std::span<Fr> values) {
    Fr total;
    std::mutex mutex;
    for_pieces(logs.size(), 1 << 14, [&](size_t begin, size_t end) {
      std::mt19937_64 random(seed + begin);
      Fr part;
      for (size_t i = begin; i < end; ++i) {
        logs[i] = Fr::from_limbs({random(), random(), random(), random() >> 2});
        values[i] = logs[i].square();
        part += logs[i] * values[i];
      }
      const std::scoped_lock lock(mutex);
      total += part;
    });
    return total;
  }

  // After one run that is not counted.
  template <class Body>
  double median_ms(const Body& body) {
    std::array<double, kRuns + 1> times{};
    for (double& time : times) {
      step_.wait();
      const auto start = Clock::now();
      body();
      step_.wait();
      time = std::chrono::duration<double, std::milli>(Clock::now() - start).count();
    }
    std::sort(times.begin() + 1, times.end());
    return times[1 + (kRuns / 2)];
  }

  bool report(std::string_view kernel, double ms, bool right, std::string_view more = "") const {
    std::cout << R"({"kernel": ")" << kernel << R"(", "log_size": )" << log_size_ << R"(, "ms": )"
              << ms << R"(, "right": )" << std::boolalpha << right << more << "}\n"
              << std::flush;
    return right;
  }

  Step& step_;
  unsigned log_size_;
  uint32_t size_;
  Arena arena_;
  std::byte* points_;
  Fr* values_;
  std::vector<Fr> first_values_;
  G1 sum_;
};

// What a GPU phase costs to time: its two events, and reading them.
void time_spans(Step& step) {
  constexpr int kSpans = 1000;
  const auto start = Clock::now();
  for (int i = 0; i < kSpans; ++i) step.timed(Phase::kNtt, [] {});
  step.wait();
  const std::chrono::duration<double, std::milli> took = Clock::now() - start;
  std::cout << R"({"kernel": "empty_span", "ms": )" << took.count() / kSpans << "}\n";
}

bool run(std::span<char*> arguments) {
  if (arguments.empty())
    fail(Fault::kUsage, "usage: kernels_bench LOG_SIZE,... [NAME=VALUE,...]...");
  Device device({.limit_bytes = UINT64_MAX});
  Work work;
  Step step(device, work);
  bool right = true;
  for (const std::string& text : comma_separated(arguments[0])) {
    const unsigned log_size = std::clamp(std::stoi(text), 3, 27);
    const uint64_t ideal = (uint64_t{320} << log_size) + (uint64_t{2} << 30);
    Problem problem(step, log_size, device.scratch(0, ideal));
    right &= problem.time_msm("");
    for (const char* settings : arguments.subspan(1)) right &= problem.time_msm(settings);
    right &= problem.time_ntt();
  }
  time_spans(step);
  return right;
}

}  // namespace
}  // namespace filprove::cuda

int main(int argc, char** argv) {
  try {
    return filprove::cuda::run({argv + 1, argv + argc}) ? 0 : 1;
  } catch (const std::exception& error) {
    std::cerr << error.what() << "\n";
    return 2;
  }
}
