#include "cli/laboratory.h"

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
#include "cli/child.h"
#include "cli/job.h"
#include "engine/key_files.h"
#include "engine/trace.h"
#include "server/request_file.h"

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

Laboratory::Laboratory(const Options& options, size_t runs)
    : options_(options),
      id_(filecoin::CircuitId::parse(options.circuit)),
      config_(configuration(options)),
      samples_(options.out.empty()
                   ? std::min(runs, std::max<size_t>(kSampleStock, 2 * options.bench.concurrency))
                   : runs),
      folder_(options.out.empty() ? scratch_.path() : std::filesystem::path(options.out)) {
  apply_settings(options.bench.base_settings, config_.engine);
  create_directories(folder_);
  if (!options.trace.empty()) require_writable(options.trace);
  if (!options.server.empty()) {
    client_ = connect(options);
    std::ignore = client_->status();
  }
  if (!options.params.empty()) {
    if (options.derived) fail(Fault::kUsage, "--derived is for a key that bench makes itself");
    std::ignore = engine::read_verifying_key(config_.engine.keys, id_);
  }

  std::future<void> samples = std::async(std::launch::async, [this] { make_samples(); });
  if (!client_) {
    if (options.params.empty()) make_key();
    engine_.emplace(config_.engine, engine::open_devices(config_.devices));
  }
  samples.get();
  if (!options.out.empty() && (!client_ || !options.params.empty())) keep_verifying_key();
}

void Laboratory::make_samples() {
  std::atomic<size_t> next = 0;
  const auto make_some = [&] {
    for (size_t number = next++; number < samples_; number = next++) {
      run_child({"sample", id_.name(), concat("--seed=", options_.seed + number),
                 "--out=" + sample_path(number).string(), "--log-level=error"},
                work_);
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
  if (options_.derived) arguments.emplace_back("--derived");
  run_child(std::move(arguments), work_);
}

void Laboratory::keep_verifying_key() const {
  const std::vector<uint8_t> key = engine::read_verifying_key(config_.engine.keys, id_).encode();
  create_directories(folder_ / "vk");
  write_file(engine::key_files(folder_ / "vk", id_).vk, std::string(key.begin(), key.end()));
}

std::filesystem::path Laboratory::sample_path(size_t number) const {
  return folder_ / concat("request-", number % samples_, ".json");
}

engine::Submission Laboratory::read_sample(size_t number) const {
  return server::request_from_json(read_file(sample_path(number)));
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

  Run run{number, options_.seed + (number % samples_)};
  const Clock::time_point start = Clock::now();
  run.outcome = client_ ? prove_remotely(*client_, std::move(submission))
                        : engine_->prove(std::move(submission));
  run.outcome.start = start;
  run.outcome.total = Clock::now() - start;
  if (!options_.out.empty()) {
    write_file(folder_ / concat("proof-", number, ".bin"), run.outcome.proof);
  }
  return run;
}

void Laboratory::verify(const Run& run) const {
  if (!client_ || options_.params.empty()) return;
  const std::string reason =
      why_invalid(run.outcome.proof, *filecoin::parse(read_sample(run.number).request),
                  engine::read_verifying_key(config_.engine.keys, id_));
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
          {"version", FILPROVE_VERSION},
          {"circuit", id_.name()},
          {"devices", devices},
          {"server", client_ ? Json(options_.server) : Json()},
          {"peak_rss_bytes", client_ ? Json() : Json(peak_resident_bytes())},
          {"peak_vram_bytes", peak_vram}};
}

void Laboratory::save(const Json& report, std::span<const Run> runs) const {
  if (!options_.out.empty()) write_file(folder_ / "report.json", json_text(report) + "\n");
  if (options_.trace.empty()) return;
  std::vector<engine::JobSpan> spans;
  for (const Run& run : runs) {
    spans.insert(spans.end(), run.outcome.spans.begin(), run.outcome.spans.end());
  }
  write_file(options_.trace, engine::chrome_trace(spans));
}

}  // namespace filprove::cli
