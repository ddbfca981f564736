// doctor: looks at the machine as a daemon with the same flags would, and says what to fix.
#include <sys/resource.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/bytes.h"
#include "base/log.h"
#include "cli/commands.h"
#include "cli/console.h"
#include "cli/key_survey.h"
#include "cli/setup.h"
#include "cpu/backend.h"
#include "engine/engine.h"
#include "groth16/dev_key.h"

namespace filprove::cli {
namespace {

// Findings, printed as they come unless the result is JSON.
class Findings {
 public:
  explicit Findings(bool json) : json_(json) {}

  void ok(std::string_view topic, const std::string& detail) { add("ok", topic, detail, ""); }
  void warn(std::string_view topic, const std::string& detail, const std::string& fix) {
    add("warn", topic, detail, fix);
  }
  void problem(Fault fault, std::string_view topic, const std::string& detail,
               const std::string& fix) {
    status_ = std::max(status_, exit_status(fault));
    add("fail", topic, detail, fix);
  }

  // Returns the exit status.
  [[nodiscard]] int finish() const {
    if (json_) {
      print_json({{"ok", status_ == kDone}, {"checks", checks_}});
    } else {
      print_line(status_ == kDone ? "no check failed" : "fix what failed, then run doctor again");
    }
    return status_;
  }

 private:
  void add(std::string_view status, std::string_view topic, const std::string& detail,
           const std::string& fix) {
    checks_.push_back({{"check", topic},
                       {"status", status},
                       {"detail", detail},
                       {"fix", fix.empty() ? Json() : Json(fix)}});
    if (json_) return;
    print_text(status, std::string(6 - status.size(), ' '), topic, ": ", detail);
    if (!fix.empty()) print_text("      fix: ", fix);
  }

  bool json_;
  int status_ = kDone;
  Json checks_ = Json::array();
};

// The settings that open each device alone.
std::vector<engine::DeviceSettings> check_cards(const engine::DeviceSettings& settings,
                                                Findings& findings) {
  const engine::DeviceSettings cpu{.backend = engine::BackendChoice::kCpu};
  if (settings.backend == cpu.backend) {
    findings.ok("driver", "not needed, since the CPU was chosen");
    return {cpu};
  }
  const std::string fix =
      "GPU proving needs NVIDIA driver 580 or later, and a Turing or newer card";
  const cuda::Survey survey = cuda::survey();
  if (survey.has_driver && !survey.cards.empty()) {
    findings.ok("driver", "supports CUDA " + survey.driver);
  }
  for (const cuda::Card& card : survey.cards) {
    const std::string detail = concat("gpu", card.ordinal, " is ", card.name, ", sm_",
                                      card.capability, ", ", format_size(card.total_bytes));
    if (card.problem.empty()) {
      findings.ok("card", detail);
    } else {
      findings.warn("card", detail + ": " + card.problem, fix);
    }
  }
  std::vector<engine::DeviceSettings> devices;
  try {
    for (const cuda::Options& card : engine::choose_cards(settings, survey)) {
      devices.push_back({engine::BackendChoice::kCuda, {card.ordinal}, settings.vram_limit});
    }
  } catch (const Error& error) {
    findings.problem(error.fault(), "driver", error.what(), fix);
    return {};
  }
  if (!devices.empty()) return devices;
  findings.warn("driver", "the CPU will prove: " + survey.problem, fix);
  return {cpu};
}

// Returns the circuits that can be proved.
std::vector<filecoin::CircuitId> check_keys(const engine::KeyFolder& folder, Findings& findings) {
  ConsoleWork work;
  std::vector<filecoin::CircuitId> usable;
  bool any = false;
  for (const KeyEntry& key : survey_keys(folder.path, work)) {
    // Filecoin's tools fetch every .vk, but only the .params files of one sector size.
    if (!key.has_params) continue;
    any = true;
    const std::string name = key.id.name();
    if (!key.problem.empty()) {
      findings.problem(Fault::kKey, "key", name + ": " + key.problem, "fetch the key again");
    } else if (!key.is_official && !folder.dev_params) {
      findings.problem(Fault::kKey, "key", name + " is not the official key, and will be refused",
                       "fetch the official key, or pass --dev-params for tests");
    } else {
      usable.push_back(key.id);
      findings.ok("key", concat(name, ", ", key.state(), ", ", format_size(key.params_bytes),
                                key.has_derived ? ", with a derived key" : ""));
    }
  }
  if (!any) {
    findings.warn("key", "there is no .params file in " + folder.path.string(),
                  "name the folder of Curio's keys with --params or srs.param_cache");
  }
  return usable;
}

void check_address_space(Findings& findings) {
  rlimit limit{};
  if (getrlimit(RLIMIT_AS, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY) {
    findings.warn("memory", "the address space is limited to " + format_size(limit.rlim_cur),
                  "lift `ulimit -v`, since CUDA reserves far more than it uses");
  }
}

void check_fit(const groth16::Backend& backend, uint64_t budget, filecoin::CircuitId id,
               Findings& findings) {
  const groth16::DeviceInfo device = backend.info();
  const groth16::Needs needs = backend.needs(*filecoin::compiled_circuit(id));
  const std::string subject = concat(id.name(), " on ", device.name);
  if (needs.least.device_bytes > device.limit_bytes) {
    findings.problem(Fault::kResource, "memory",
                     concat(subject, " needs ", format_size(needs.least.device_bytes),
                            " of device memory, but may take ", format_size(device.limit_bytes)),
                     "raise --vram-limit, or use a larger card");
  } else if (needs.least.host_bytes > budget) {
    findings.problem(Fault::kResource, "memory",
                     concat(subject, " needs ", format_size(needs.least.host_bytes),
                            " of host memory besides its witnesses"),
                     "raise --memory-limit, memory.total_budget or the cgroup's limit");
  } else if (needs.ideal.device_bytes + needs.ideal.host_bytes > device.limit_bytes + budget) {
    findings.warn("memory", subject + " will read part of its key from the disk for every proof",
                  "for speed, raise the memory budget or keep the key on a fast disk");
  } else {
    const bool streams = needs.ideal.device_bytes > device.limit_bytes;
    findings.ok("memory", subject + (streams ? " fits, with part of its key in host memory"
                                             : " fits with all of its key"));
  }
}

// Proves a small WindowPoSt on each device, with a key that the CPU made.
void check_devices(const std::vector<engine::DeviceSettings>& devices, engine::Settings settings,
                   const std::vector<filecoin::CircuitId>& circuits, Findings& findings) {
  const auto id = filecoin::CircuitId::parse("wpost-2k");
  const TemporaryFolder folder;
  InterruptibleWork work;
  const engine::KeyFiles files = engine::key_files(folder.path(), id);
  groth16::generate_key(*filecoin::compiled_circuit(id), groth16::Trapdoor::random(),
                        {files.params, files.vk, {}}, *cpu::open_backend(), work);
  settings.keys = {folder.path(), /*dev_params=*/true};

  for (const engine::DeviceSettings& device : devices) {
    const std::string name =
        device.ordinals.empty() ? "the CPU" : concat("gpu", device.ordinals[0]);
    try {
      std::vector<engine::Device> opened = engine::open_devices(device);
      const groth16::Backend& backend = *opened.front().main;
      engine::Engine engine(settings, std::move(opened));
      const engine::Status status = engine.status();
      const uint64_t budget = status.memory.budget_bytes;
      if (&device == &devices.front()) {
        findings.ok("memory", "the budget is " + format_size(budget));
      }
      const engine::DeviceStatus& card = status.devices.front();
      if (card.free_bytes + card.used_bytes < card.limit_bytes) {
        findings.warn("memory",
                      concat(name, " has ", format_size(card.free_bytes),
                             " free, less than the limit of ", format_size(card.limit_bytes)),
                      "if another program shares the card, lower --vram-limit");
      }
      for (const filecoin::CircuitId circuit : circuits) {
        check_fit(backend, budget, circuit, findings);
      }
      const engine::Outcome outcome = engine.prove({.request = filecoin::make_sample(id, 0, work),
                                                    .request_id = "self-test",
                                                    .observer = &work});
      findings.ok("self-test", concat(name, " made a valid ", id.name(), " proof in ",
                                      format_duration(outcome.total)));
    } catch (const Error& error) {
      if (error.fault() == Fault::kCancelled) throw;
      findings.problem(Fault::kDevice, "self-test", concat(name, ": ", error.what()),
                       error.fault() == Fault::kResource
                           ? "raise the limit that it names"
                           : "look for Xid errors in dmesg; gpus.devices leaves a card out");
    }
  }
}

}  // namespace

int run_doctor(const Options& options) {
  if (options.log_level.empty()) set_log_level(LogLevel::kError);
  const server::Config config = configuration(options);
  Findings findings(options.json);
  for (const std::string& warning : config.warnings) findings.warn("configuration", warning, "");
  const std::vector<engine::DeviceSettings> devices = check_cards(config.devices, findings);
  const std::vector<filecoin::CircuitId> circuits = check_keys(config.engine.keys, findings);
  check_address_space(findings);
  if (!devices.empty()) check_devices(devices, config.engine, circuits, findings);
  return findings.finish();
}

}  // namespace filprove::cli
