// Times the GPU's sum of G1 points and its NTT, on the problems that `filprove tune` uses. Every
// result is checked.
//
//   kernels_bench KERNEL LOG_SIZE[,LOG_SIZE...] [NAME=VALUE[,NAME=VALUE...]]...
//
// KERNEL is msm; sparse-msm, in which as many scalars are zero as with a derived key; or ntt, which
// is four transforms. Each further argument is a tuning to time; "" is the default. Beside the
// usual names, scratch_mib limits the MSM's memory. Prints a JSON line for each result.
#include <algorithm>
#include <iostream>
#include <ranges>

#include "base/bytes.h"
#include "cuda/plan/circuit_plan.h"
#include "cuda/tune/problems.h"

namespace filprove::cuda {
namespace {

constexpr int kRuns = 2;

std::vector<std::string> comma_separated(std::string_view text) {
  std::vector<std::string> parts;
  for (const auto part : std::views::split(text, ',')) parts.emplace_back(part.begin(), part.end());
  return parts;
}

std::string described(const BandsPlan& plan) {
  uint32_t windows = 0;
  uint64_t bytes = 0;
  for (const MsmPlan& band : plan.bands) {
    windows += band.sort.layout.windows.count;
    bytes = std::max(bytes, band.bytes());
  }
  const MsmPlan& last = plan.bands.back();
  return concat(R"(, "estimate_ms": )", 1e3 * plan.seconds, R"(, "windows": )", windows,
                R"(, "bands": )", plan.bands.size(), R"(, "streams": )", plan.streams,
                R"(, "affine": )", last.affine ? "true" : "false", R"(, "pass_points": )",
                last.pass_points, R"(, "batch": )", last.batch, R"(, "scratch_mib": )",
                bytes / kMiB);
}

void time_kernel(Step& step, std::string_view kernel, unsigned log_size, const char* settings) {
  constexpr std::string_view kScratch = "scratch_mib=";
  groth16::Tuning tuning;
  uint64_t scratch = (uint64_t{160} << log_size) + (2 * kGiB);
  for (const std::string& assignment : comma_separated(settings)) {
    if (assignment.starts_with(kScratch)) {
      scratch = std::stoull(assignment.substr(kScratch.size())) * kMiB;
    } else {
      tuning.set(assignment);
    }
  }
  step.device().tune(tuning);
  const uint64_t bytes = ((sizeof(G1Affine) + sizeof(Fr)) << log_size) + scratch;
  Arena arena = step.device().scratch(0, bytes);
  arena = arena.split(std::min(bytes, arena.left()));

  double seconds = 0;
  std::string more;
  if (kernel == "ntt") {
    NttProblem problem(step, log_size, arena);
    seconds = time_problem(step, problem, kRuns);
  } else {
    MsmProblem problem(step, log_size, h_share({.is_mostly_bits = true}, kernel != "msm"), arena);
    seconds = time_problem(step, problem, kRuns);
    more = described(problem.plan());
  }
  std::cout << R"({"kernel": ")" << kernel << R"(", "log_size": )" << log_size << R"(, "ms": )"
            << 1e3 * seconds << R"(, "settings": ")" << settings << '"' << more << "}\n"
            << std::flush;
}

// What a GPU phase costs to time: its two events, and reading them.
void time_spans(Step& step) {
  constexpr int kSpans = 1000;
  const auto start = Clock::now();
  for (int i = 0; i < kSpans; ++i) step.timed(Phase::kNtt, [] {});
  step.wait();
  const std::chrono::duration<double, std::milli> took = Clock::now() - start;
  std::cout << R"({"kernel": "empty_span", "ms": )" << took.count() / kSpans << "}\n";
}

void run(std::span<char*> arguments) {
  constexpr std::array<std::string_view, 3> kKernels = {"msm", "sparse-msm", "ntt"};
  if (arguments.size() < 2 || std::ranges::count(kKernels, arguments[0]) == 0) {
    fail(Fault::kUsage, "usage: kernels_bench msm|sparse-msm|ntt LOG_SIZE,... [NAME=VALUE,...]...");
  }
  Device device({.limit_bytes = UINT64_MAX});
  Work work;
  Step step(device, work);
  for (const std::string& text : comma_separated(arguments[1])) {
    const unsigned log_size = std::clamp(std::stoi(text), 5, 27);
    if (arguments.size() == 2) time_kernel(step, arguments[0], log_size, "");
    for (const char* settings : arguments.subspan(2))
      time_kernel(step, arguments[0], log_size, settings);
  }
  time_spans(step);
}

}  // namespace
}  // namespace filprove::cuda

int main(int argc, char** argv) {
  try {
    filprove::cuda::run({argv + 1, argv + argc});
    return 0;
  } catch (const std::exception& error) {
    std::cerr << error.what() << "\n";
    return 1;
  }
}
