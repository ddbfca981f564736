// bench ID: times proofs of one circuit.
#include <absl/strings/str_join.h>
#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <exception>
#include <format>
#include <future>
#include <nlohmann/json.hpp>

#include "base/bytes.h"
#include "base/log.h"
#include "cli/bench/laboratory.h"
#include "cli/commands.h"

namespace filprove::cli {
namespace {

// What it takes to time a span, mark it for profilers, format its record and write that to a file.
// No other thread may log meanwhile.
Seconds measure_record() {
  struct Logging : Work {
    void record(const Span& span) override { log_span(span, "bench-0", "gpu0"); }
  } work;
  constexpr int kRecords = 1000;
  const TemporaryFolder folder;
  const int file = open((folder.path() / "log").c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
  if (file < 0) fail(Fault::kMachine, "cannot create a file in ", folder.path().string());
  const LogLevel level = log_level();
  set_log_level(LogLevel::kInfo);
  set_log_descriptor(file);
  close(file);
  const Clock::time_point start = Clock::now();
  for (int i = 0; i < kRecords; ++i) const ScopedSpan span(work, Phase::kMsmH, 0, kGiB);
  const Seconds took = Clock::now() - start;
  set_log_descriptor(STDERR_FILENO);
  set_log_level(level);
  return took / kRecords;
}

// The runs that ended. If a signal or a fault cut them short, `stop` is that error.
std::vector<Run> timed_runs(Laboratory& laboratory, const BenchOptions& options,
                            std::exception_ptr& stop) {
  std::vector<Run> runs(options.runs);
  std::atomic<size_t> next = 0;
  const auto prove_some = [&] {
    try {
      for (size_t i = next++; i < runs.size(); i = next++) {
        runs[i] = laboratory.prove(options.warmup + i);
        laboratory.announce(runs[i], "");
      }
    } catch (...) {
      next = runs.size();
      throw;
    }
  };
  std::vector<std::future<void>> callers(options.concurrency);
  for (auto& caller : callers) caller = std::async(std::launch::async, prove_some);
  for (auto& caller : callers) {
    try {
      caller.get();
    } catch (const Error&) {
      if (!stop) stop = std::current_exception();
    }
  }
  std::erase_if(runs, [](const Run& run) { return run.outcome.proof.empty(); });
  return runs;
}

// The time during which a request was in flight, which leaves out reading samples between runs.
double busy_seconds(std::span<const Run> runs) {
  std::vector<engine::JobSpan> flights(runs.size());
  for (size_t i = 0; i < runs.size(); ++i) {
    flights[i].start = runs[i].outcome.start;
    flights[i].duration = runs[i].outcome.total;
  }
  return Seconds(engine::covered(flights)).count();
}

// The mean, since a job may copy part of the key for others.
uint64_t upload_bytes(std::span<const Run> runs) {
  uint64_t total = 0;
  for (const Run& run : runs) {
    for (const engine::JobSpan& span : run.outcome.spans) {
      if (span.phase == Phase::kUpload) total += span.bytes;
    }
  }
  return total / runs.size();
}

Json measurements(std::span<const Run> runs, Seconds per_record) {
  std::vector<double> coverage;
  std::vector<double> records;
  Json each = Json::array();
  for (const Run& run : runs) {
    coverage.push_back(Seconds(engine::covered(run.outcome.spans)).count() / run.seconds());
    records.push_back(static_cast<double>(run.outcome.spans.size() + 1));  // and the summary
    each.push_back({{"run", run.number},
                    {"seed", run.seed},
                    {"seconds", run.seconds()},
                    {"phases", phases_json(phase_seconds(run.outcome.spans))}});
  }
  const Timings timings = timings_of(runs);
  const double seconds = median(timings.total);
  return {{"seconds_per_proof", seconds},
          {"fastest_seconds", std::ranges::min(timings.total)},
          {"slowest_seconds", std::ranges::max(timings.total)},
          {"proofs_per_second", static_cast<double>(runs.size()) / busy_seconds(runs)},
          {"phases", phases_json(median_phases(timings))},
          {"upload_bytes_per_proof", upload_bytes(runs)},
          {"span_coverage", median(coverage)},
          {"records_per_job", median(records)},
          {"seconds_per_record", per_record.count()},
          {"recording_share", median(records) * per_record.count() / seconds},
          {"runs", each}};
}

void print_report(const Json& report, std::span<const Run> runs) {
  const auto number = [&](const char* name) { return report[name].get<double>(); };
  const auto time = [&](const char* name) { return format_duration(Seconds(number(name))); };
  const auto size = [&](const char* name) {
    return report[name].is_null() ? "unknown" : format_size(report[name].get<uint64_t>());
  };
  const std::string devices =
      absl::StrJoin(report["devices"].get<std::vector<std::string>>(), ", ");
  Table table("ll");
  table.add({"circuit", concat(report["circuit"].get<std::string>(), " on ", devices,
                               report["derived_key"] == true ? ", derived key" : "")});
  table.add({"per proof", concat(time("seconds_per_proof"), ", median of ", runs.size(), " (",
                                 time("fastest_seconds"), " to ", time("slowest_seconds"), ")")});
  table.add({"throughput",
             concat("a proof every ", format_duration(Seconds(1 / number("proofs_per_second"))),
                    ", ", number("concurrency"), " in flight")});
  table.add({"uploaded per proof", size("upload_bytes_per_proof")});
  table.add({"key load", time("key_load_seconds")});
  table.add({"peak host memory", size("peak_rss_bytes")});
  table.add({"peak GPU memory", size("peak_vram_bytes")});
  table.add({"spans cover", std::format("{:.2f}%", 100 * number("span_coverage"))});
  table.add({"recording costs",
             std::format("{:.3f}% ({:.0f} records of {:.1f} us)", 100 * number("recording_share"),
                         number("records_per_job"), 1e6 * number("seconds_per_record"))});
  print_line("");
  print_phases(median_phases(timings_of(runs)), number("seconds_per_proof"));
  print_line("");
  table.print();
}

struct Bench {
  void declare(Command& command) {
    add_circuit_argument(command, bench.circuit);
    command.number("--runs,--count", bench.runs, "Timed proofs [5]", 1, 1'000'000);
    command.number("--concurrency", bench.concurrency, "Requests in flight [1]", 1, 256);
    bench.declare(command);
    command.examples(
        {"bench wpost-2k", "bench porep-32g --params /nvme/keys --json > report.json"});
    add_tuning_flags(command);
    add_server_flags(command).excludes("--set").excludes("--derived");
    add_bench_compare(command);
    add_bench_ablate(command);
    add_bench_trees(command);
  }
  [[nodiscard]] int run(const Options& options) const;

  BenchOptions bench;
};

int Bench::run(const Options& options) const {
  if (bench.circuit.empty() && bench.request.empty()) {
    fail(Fault::kUsage,
         "bench needs a circuit such as porep-32g, --request FILE, or compare or ablate");
  }
  const Seconds per_record = measure_record();
  Laboratory laboratory(options, bench, bench.warmup + bench.runs);
  const Seconds key_load = laboratory.load_key();
  log_info("the key is ready", {{"seconds", key_load.count()}});
  for (size_t number = 0; number < bench.warmup; ++number) {
    const Run run = laboratory.prove(number);
    laboratory.verify(run);
    laboratory.announce(run, "warm-up");
  }
  std::exception_ptr stop;
  const std::vector<Run> runs = timed_runs(laboratory, bench, stop);
  if (runs.empty()) std::rethrow_exception(stop);
  for (const Run& run : runs) laboratory.verify(run);

  Json report = laboratory.describe();
  report["complete"] = !stop;
  report["settings"] = options.settings;
  report["derived_key"] =
      options.server.empty() ? Json(runs.front().outcome.used_derived_key) : Json();
  report["concurrency"] = bench.concurrency;
  report["key_load_seconds"] = key_load.count();
  report.update(measurements(runs, per_record));
  laboratory.save(report, runs);
  if (options.json) {
    print_json(report);
  } else {
    print_report(report, runs);
  }
  if (stop) std::rethrow_exception(stop);
  return kDone;
}

}  // namespace

void add_bench(Command& parent) { parent.add<Bench>("bench", "Measure proofs, and compare runs"); }

}  // namespace filprove::cli
