#include "daemon/recording.h"

#include <sys/utsname.h>
#include <tbb/info.h>

#include <algorithm>

#include "base/bytes.h"
#include "cuda/device/card_info.h"
#include "frontends/cuzk/request_file.h"
#include "telemetry/build_info.h"

namespace filprove::daemon {
namespace {

std::string size_or_auto(std::optional<uint64_t> bytes) {
  return bytes ? format_size(*bytes) : "auto";
}

// The settings that bear on a proof's time. None of them is a path, an address or a secret.
telemetry::Setup settings_of(const Config& config) {
  const engine::Settings& engine = config.engine;
  telemetry::Setup setup = {
      {"srs.derived_keys", engine.use_derived_keys ? "true" : "false"},
      {"memory.total_budget", size_or_auto(engine.memory_budget)},
      {"memory.safety_margin", size_or_auto(engine.safety_margin)},
      {"memory.post_reserve", size_or_auto(engine.post_reserve)},
      {"memory.eviction_min_idle", format_duration(engine.eviction_min_idle)},
      {"gpus.vram_limit", size_or_auto(config.devices.vram_limit)},
      {"gpus.idle_release", format_duration(engine.idle_release)},
      {"pipeline.synthesis_lookahead", std::to_string(engine.lookahead)},
      {"synthesis.threads", config.threads == 0 ? "auto" : std::to_string(config.threads)}};
  for (const groth16::Setting& setting : groth16::settings()) {
    const int64_t value = engine.tuning.*setting.member;
    setup[concat("tuning.", setting.name)] =
        value == groth16::Tuning::kAuto ? "auto" : std::to_string(value);
  }
  return setup;
}

}  // namespace

std::unique_ptr<telemetry::Recorder> make_recorder(const Config& config) {
  if (!config.history.enabled) return nullptr;
  const auto encode = [](const filecoin::Request& request) {
    return frontends::request_to_json({.request = request});
  };
  return std::make_unique<telemetry::Recorder>(
      telemetry::Recorder::Options{config.state_folder, config.history, encode});
}

void start_recording(telemetry::Recorder& recorder, const Config& config,
                     const engine::Status& status) {
  telemetry::Setup setup = settings_of(config);
  setup["build"] = concat(telemetry::version(), '+', telemetry::commit());
  setup["cores"] = std::to_string(tbb::info::default_concurrency());
  if (utsname system{}; uname(&system) == 0) setup["kernel"] = system.release;

  const bool has_gpu = std::ranges::any_of(status.devices, &engine::DeviceStatus::is_gpu);
  const cuda::Survey survey = has_gpu ? cuda::survey() : cuda::Survey();
  if (survey.has_driver) setup["driver"] = "for CUDA " + survey.driver;  // NVML knows better
  std::map<std::string, std::string> cards;
  for (const engine::DeviceStatus& device : status.devices) {
    const std::string& name = device.lanes.front().name;
    setup[name] = device.name;
    const auto card = std::ranges::find(survey.cards, device.ordinal, &cuda::Card::ordinal);
    if (device.is_gpu && card != survey.cards.end()) cards[name] = card->pci_address;
  }
  recorder.start(std::move(setup), std::move(cards), status.memory.budget_bytes);
}

}  // namespace filprove::daemon
