#include "cli/bench/laboratory.h"

#include <sys/resource.h>

#include <algorithm>
#include <atomic>
#include <fstream>
#include <future>
#include <nlohmann/json.hpp>
#include <thread>

#include "base/bytes.h"
#include "base/file.h"
#include "base/log.h"
#include "cli/bench/child.h"
#include "cli/job.h"
#include "frontends/cuzk/request_file.h"
#include "keys/folder.h"
#include "telemetry/build_info.h"
#include "telemetry/trace.h"

namespace filprove::cli {
namespace {

// Samples come round again after this many runs, unless they are to be kept.
constexpr size_t kSampleStock = 8;

uint64_t peak_resident_bytes() {
  // getrusage comes second, since it also counts the process that this one was forked from.
  std::ifstream status("/proc/self/status");
  for (std::string word; status >> word;) {
    uint64_t kibibytes = 0;
    if (word == "VmHWM:" && status >> kibibytes) return kibibytes * kKiB;
  }
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return usage.ru_maxrss * kKiB;
}

}  // namespace

void BenchOptions::declare(Command& command) {
  command.number("--warmup", warmup, "Proofs before timing starts [1]", 0, 1'000'000);
  command.number("--seed", seed, "Seed of the first sample [0]");
  command.number("--sectors", sectors, "Of each WindowPoSt [a full partition]", 1, 1'000'000);
  command.flag("--no-data", no_data, "PoReps of sectors without data");
  command.text("--request", request, "FILE", "Measure this request in place of samples")
      .excludes("--sectors")
      .excludes("--no-data");
  command.text("--out", out, "DIR", "Keep the requests, proofs and report here");
  command.flag("--derived", derived, "If it makes a key, also make the derived key");
  add_trace_flag(command, trace);
}

Timings timings_of(std::span<const Run> runs) {
  Timings timings;
  for (size_t i = 0; i < runs.size(); ++i) {
    timings.total.push_back(runs[i].seconds());
    for (const auto& [phase, seconds] : phase_seconds(runs[i].outcome.spans)) {
      timings.phases.try_emplace(phase, runs.size(), 0.0).first->second[i] = seconds;
    }
  }
  return timings;
}

PhaseSeconds median_phases(const Timings& timings) {
  PhaseSeconds phases;
  for (const auto& [phase, seconds] : timings.phases) phases[phase] = median(seconds);
  return phases;
}

Laboratory::Laboratory(const Options& options, const BenchOptions& bench, size_t runs)
    : options_(options),
      bench_(bench),
      config_(configuration(options)),
      samples_(!bench.request.empty() ? 1
               : bench.out.empty()
                   ? std::min(runs, std::max<size_t>(kSampleStock, 2 * bench.concurrency))
                   : runs),
      folder_(bench.out.empty() ? scratch_.path() : std::filesystem::path(bench.out)),
      id_(choose_circuit()) {
  create_directories(folder_);
  if (!bench.trace.empty()) require_writable(bench.trace);
  if (!options.server.empty()) {
    client_ = connect(options);
    std::ignore = client_->status();
  }
  if (!options.params.empty()) {
    if (bench.derived) fail(Fault::kUsage, "--derived is for a key that bench makes itself");
    std::ignore = keys::read_verifying_key(config_.engine.keys, id_);
  }

  std::future<void> samples = std::async(std::launch::async, [this] { make_samples(); });
  if (!client_) {
    std::error_code ignored;
    const bool is_configured = !config_.file.empty() && !bench.derived &&
                               exists(keys::key_files(config_.engine.keys, id_).params, ignored);
    if (options.params.empty() && !is_configured) make_key();
    engine_.emplace(config_.engine, engine::open_devices(config_.devices));
  }
  samples.get();
  if (!bench.out.empty() && (!client_ || !options.params.empty())) keep_verifying_key();
}

// With --request, that file becomes the only sample.
filecoin::CircuitId Laboratory::choose_circuit() {
  if (bench_.request.empty()) {
    if (bench_.circuit.empty())
      fail(Fault::kUsage, "name a circuit such as porep-32g, or --request FILE");
    return filecoin::CircuitId::parse(bench_.circuit);
  }
  const engine::Submission submission = read_job({.request = bench_.request});
  const filecoin::CircuitId id = filecoin::parse(submission.request)->circuit_id();
  if (!bench_.circuit.empty() && filecoin::CircuitId::parse(bench_.circuit) != id) {
    fail(Fault::kUsage, bench_.request, " is a request for ", id.name(), ", not ", bench_.circuit);
  }
  create_directories(folder_);
  write_file(sample_path(0), frontends::request_to_json(submission));
  return id;
}

void Laboratory::make_samples() {
  if (!bench_.request.empty()) return;
  std::atomic<size_t> next = 0;
  const auto make_some = [&] {
    for (size_t number = next++; number < samples_; number = next++) {
      std::vector<std::string> arguments = {
          "sample", id_.name(), concat("--seed=", bench_.seed + number),
          "--out=" + sample_path(number).string(), "--log-level=error"};
      if (bench_.sectors) arguments.push_back(concat("--sectors=", *bench_.sectors));
      if (bench_.no_data) arguments.emplace_back("--no-data");
      run_child(std::move(arguments), work_);
    }
  };
  const size_t cores = std::thread::hardware_concurrency();
  std::vector<std::future<void>> makers(std::clamp<size_t>(cores, 1, kSampleStock));
  for (auto& maker : makers) maker = std::async(std::launch::async, make_some);
  for (auto& maker : makers) maker.get();
}

void Laboratory::make_key() {
  config_.engine.keys = {scratch_.path() / "params", /*dev_params=*/true};
  std::vector<std::string> arguments = {"params", "generate", id_.name(),
                                        "--params=" + config_.engine.keys.path.string()};
  for (const auto& [flag, value] : {std::pair{"--config=", options_.config},
                                    {"--backend=", options_.backend},
                                    {"--vram-limit=", options_.vram_limit},
                                    {"--log-level=", options_.log_level},
                                    {"--log-format=", options_.log_format}}) {
    if (!value.empty()) arguments.push_back(flag + value);
  }
  if (bench_.derived) arguments.emplace_back("--derived");
  run_child(std::move(arguments), work_);
}

void Laboratory::keep_verifying_key() const {
  const std::vector<uint8_t> key = keys::read_verifying_key(config_.engine.keys, id_).encode();
  create_directories(folder_ / "vk");
  write_file(keys::key_files({folder_ / "vk"}, id_).vk, std::string(key.begin(), key.end()));
}

std::filesystem::path Laboratory::sample_path(size_t number) const {
  return folder_ / concat("request-", number % samples_, ".json");
}

engine::Submission Laboratory::read_sample(size_t number) const {
  return frontends::request_from_json(read_file(sample_path(number)));
}

void Laboratory::tune(const engine::Settings& settings) {
  engine_->tune(settings.tuning);
  engine_->use_derived_keys(settings.use_derived_keys);
}

Seconds Laboratory::load_key() {
  const Clock::time_point start = Clock::now();
  std::ignore = client_ ? client_->preload(id_) : engine_->preload(id_, work_);
  return Clock::now() - start;
}

Run Laboratory::prove(size_t number) {
  engine::Submission submission = read_sample(number);
  submission.request_id = concat("bench-", number);
  submission.observer = &work_;
  work_.checkpoint();

  Run run{number, bench_.seed + (number % samples_)};
  const Clock::time_point start = Clock::now();
  run.outcome = client_ ? prove_remotely(*client_, std::move(submission))
                        : engine_->prove(std::move(submission));
  run.outcome.start = start;
  run.outcome.total = Clock::now() - start;
  if (!bench_.out.empty()) {
    write_file(folder_ / concat("proof-", number, ".bin"), run.outcome.proof);
  }
  return run;
}

void Laboratory::verify(const Run& run) const {
  if (!client_ || options_.params.empty()) return;
  const std::string reason =
      why_invalid(run.outcome.proof, *filecoin::parse(read_sample(run.number).request),
                  keys::read_verifying_key(config_.engine.keys, id_));
  if (!reason.empty()) {
    fail(Fault::kInput, "the proof of run ", run.number, " is invalid: ", reason);
  }
}

void Laboratory::announce(const Run& run, std::string_view label) const {
  if (options_.json) {
    log_info("run", {{"run", run.number}, {"label", label}, {"seconds", run.seconds()}});
  } else {
    print_text("run ", run.number, ": ", format_duration(run.outcome.total),
               label.empty() ? "" : concat(" (", label, ")"));
  }
}

Json Laboratory::describe() const {
  Json devices = Json::array();
  uint64_t peak_vram = 0;
  const auto add = [&](const std::string& name, uint64_t peak) {
    devices.push_back(name);
    peak_vram = std::max(peak_vram, peak);
  };
  if (client_) {
    for (const auto& gpu : client_->status().gpus) add(gpu.name, gpu.vram_peak_bytes);
  } else {
    for (const auto& device : engine_->status().devices) add(device.name, device.peak_bytes);
  }
  return {{"format", kReportFormat},
          {"version", telemetry::version()},
          {"commit", telemetry::commit()},
          {"circuit", id_.name()},
          {"request", bench_.request.empty() ? Json() : Json(bench_.request)},
          {"sectors", bench_.sectors ? Json(*bench_.sectors) : Json()},
          {"no_data", bench_.no_data},
          {"devices", devices},
          {"server", client_ ? Json(options_.server) : Json()},
          {"peak_rss_bytes", client_ ? Json() : Json(peak_resident_bytes())},
          {"peak_vram_bytes", peak_vram}};
}

void Laboratory::save(const Json& report, std::span<const Run> runs) const {
  if (!bench_.out.empty()) write_file(folder_ / "report.json", json_text(report) + "\n");
  if (bench_.trace.empty()) return;
  std::vector<engine::JobSpan> spans;
  for (const Run& run : runs) {
    spans.insert(spans.end(), run.outcome.spans.begin(), run.outcome.spans.end());
  }
  write_file(bench_.trace, telemetry::chrome_trace(spans));
}

}  // namespace filprove::cli
