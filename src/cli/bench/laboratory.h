// The apparatus of bench and bench ablate: samples, a key, and something that proves.
#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "cli/console.h"
#include "cli/phases.h"
#include "cli/setup.h"
#include "engine/engine.h"
#include "telemetry/statistics.h"

namespace filprove::cli {

using telemetry::median;
using telemetry::Timings;

// The flags of bench, some of which bench ablate shares.
struct BenchOptions {
  // Declares the shared ones but for the circuit.
  void declare(Command& command);

  std::string circuit;
  std::string request;  // a file to prove in place of samples
  uint64_t runs = 5;
  uint64_t warmup = 1;
  uint64_t concurrency = 1;
  uint64_t seed = 0;
  std::optional<uint64_t> sectors;
  bool no_data = false;
  bool derived = false;
  std::string out;
  std::string trace;
};

// The subcommands of bench.
void add_bench_compare(Command& parent);
void add_bench_ablate(Command& parent);

// The "format" of the reports that bench writes and bench compare reads.
inline constexpr int kReportFormat = 1;

// One proof. Its time runs from handing over the request to holding the verified proof.
struct Run {
  [[nodiscard]] double seconds() const { return Seconds(outcome.total).count(); }

  size_t number = 0;
  uint64_t seed = 0;
  engine::Outcome outcome;
};

Timings timings_of(std::span<const Run> runs);
PhaseSeconds median_phases(const Timings& timings);

// Samples and a development key are made by child processes, and samples wait in files, so the
// memory of this process is that of proving alone. Nothing else runs while proofs are timed.
class Laboratory {
 public:
  // For runs numbered from 0 up to `runs`, in this process or through options.server.
  Laboratory(const Options& options, const BenchOptions& bench, size_t runs);

  [[nodiscard]] filecoin::CircuitId circuit() const { return id_; }
  // The engine's settings, from the configuration and the flags.
  [[nodiscard]] const engine::Settings& settings() const { return config_.engine; }

  // Changes the tuning of an engine in this process.
  void tune(const engine::Settings& settings);
  // Makes the key ready, and returns how long that took.
  Seconds load_key();
  // Runs with neighbouring numbers use different samples. Safe from several threads.
  Run prove(size_t number);
  // Verifies a daemon's proof again here, if --params was given.
  void verify(const Run& run) const;
  // Says how a run went: on stdout, or in the log when stdout is for JSON.
  void announce(const Run& run, std::string_view label) const;

  // The start of a report: what was measured on what, and the peaks of memory so far.
  [[nodiscard]] Json describe() const;
  // Writes the files of --trace and --out.
  void save(const Json& report, std::span<const Run> runs) const;

 private:
  filecoin::CircuitId choose_circuit();
  void make_samples();
  void make_key();
  void keep_verifying_key() const;
  [[nodiscard]] std::filesystem::path sample_path(size_t number) const;
  [[nodiscard]] engine::Submission read_sample(size_t number) const;

  const Options& options_;
  const BenchOptions& bench_;
  daemon::Config config_;
  size_t samples_;
  InterruptibleWork work_;
  TemporaryFolder scratch_;
  std::filesystem::path folder_;  // of the samples
  filecoin::CircuitId id_;
  std::unique_ptr<frontends::Client> client_;
  std::optional<engine::Engine> engine_;
};

}  // namespace filprove::cli
