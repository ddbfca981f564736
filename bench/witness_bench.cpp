// witness_bench [ID [THREADS]]: the CPU's work for one proof of a sample, by default of porep-32g.
// The witnesses of all partitions are kept at once, as the prover keeps them.
#include <sys/resource.h>
#include <tbb/global_control.h>
#include <tbb/info.h>

#include <cstdio>

#include "base/error.h"
#include "filecoin/statement.h"

namespace {

using filprove::Clock;

rusage usage_so_far() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return usage;
}

double seconds_between(const timeval& start, const timeval& end) {
  return static_cast<double>(end.tv_sec - start.tv_sec) +
         (1e-6 * static_cast<double>(end.tv_usec - start.tv_usec));
}

// The kernel's share is page faults, which are many times dearer in some virtual machines.
template <class Step>
auto measure(const char* name, Step step) {
  const rusage before = usage_so_far();
  const Clock::time_point start = Clock::now();
  auto result = step();
  const std::chrono::duration<double> wall = Clock::now() - start;
  const rusage after = usage_so_far();
  const double kernel = seconds_between(before.ru_stime, after.ru_stime);
  std::printf("%-10s %8.3f %13.3f %10.3f %9ld\n", name, wall.count(),
              seconds_between(before.ru_utime, after.ru_utime) + kernel, kernel,
              after.ru_maxrss / 1024);
  return result;
}

}  // namespace

int main(int argc, char** argv) try {
  namespace filecoin = filprove::filecoin;
  const auto id = filecoin::CircuitId::parse(argc > 1 ? argv[1] : "porep-32g");
  const tbb::global_control threads(
      tbb::global_control::max_allowed_parallelism,
      argc > 2 ? std::stoul(argv[2]) : tbb::info::default_concurrency());
  filprove::Work work;

  std::puts("step        seconds  core-seconds  in kernel  peak MiB");
  measure("compile", [&] { return compiled_circuit(id); });
  const auto request = measure("sample", [&] { return make_sample(id, 1, work); });
  const auto statement = measure("parse", [&] { return parse(request); });
  measure("witnesses", [&] {
    std::vector<filprove::r1cs::Witness> witnesses;
    for (uint32_t partition = 0; partition < id.partitions(); ++partition) {
      witnesses.push_back(statement->witness(partition, work));
    }
    return witnesses;
  });
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "witness_bench: %s\n", error.what());
  return 1;
}
