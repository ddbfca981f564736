// doctor: looks at the machine as the service would, or a daemon with the same flags, and says what
// to fix.
#include <sys/resource.h>

#include <algorithm>
#include <map>
#include <utility>

#include "base/bytes.h"
#include "base/environment.h"
#include "base/log.h"
#include "base/path.h"
#include "cli/commands.h"
#include "cli/console.h"
#include "cli/doctor/cleaning.h"
#include "cli/doctor/lotus.h"
#include "cli/doctor/service.h"
#include "cli/findings.h"
#include "cli/key_trial.h"
#include "cli/setup.h"
#include "cli/sources.h"
#include "cpu/backend.h"
#include "daemon/exposure.h"
#include "daemon/key_history.h"
#include "daemon/preflight.h"
#include "engine/engine.h"
#include "engine/memory/host_memory.h"
#include "engine/memory/host_needs.h"
#include "engine/memory/shares.h"
#include "groth16/dev_key.h"
#include "keys/deriver.h"
#include "keys/partial_files.h"
#include "keys/state.h"

namespace filprove::cli {
namespace {

// The settings that open each device alone.
std::vector<engine::DeviceSettings> check_cards(const engine::DeviceSettings& settings,
                                                Findings& findings) {
  const engine::DeviceSettings cpu{.backend = engine::BackendChoice::kCpu};
  if (settings.backend == cpu.backend) {
    findings.ok("driver", "not needed, since the CPU was chosen");
    return {cpu};
  }
  const std::string fix =
      "GPU proving needs NVIDIA driver 525 or later, and a Turing or newer card";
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

std::string fix_for(keys::KeyState state) {
  switch (state) {
    case keys::KeyState::kArriving:
      return "let the download finish, or resume it with `filprove params fetch`";
    case keys::KeyState::kUnreadable:
      return "give the daemon's user read access to the key and its folder, or check the disk";
    case keys::KeyState::kRefused:
      return "fetch the official key, or pass --dev-params for tests";
    default:
      return "`filprove params fetch` replaces a damaged key";
  }
}

// Returns the circuits that can be proved.
std::vector<filecoin::CircuitId> check_keys(const keys::KeyFolder& folder, bool needs_one,
                                            Findings& findings) {
  ConsoleWork work;
  std::vector<filecoin::CircuitId> usable;
  bool any = false;
  std::string last_problem;
  for (const keys::KeyEntry& key : survey_keys(folder, work)) {
    // Filecoin's tools fetch every .vk, but only the .params files of one sector size.
    const bool is_expected =
        key.state == keys::KeyState::kArriving || key.state == keys::KeyState::kUnreadable;
    if (!key.has_params && !is_expected) continue;
    any = true;
    const std::string name = key.id.name();
    if (!is_usable(key.state)) {
      // A folder that cannot be entered is one finding, not twenty.
      if (std::exchange(last_problem, key.problem) == key.problem) continue;
      findings.problem(Fault::kKey, "key", name + ": " + key.problem, fix_for(key.state));
    } else {
      usable.push_back(key.id);
      findings.ok("key",
                  concat(name, ", ", state_name(key.state), ", ", format_size(key.params_bytes),
                         key.has_derived ? ", with a derived key" : ""));
    }
  }
  if (any) return usable;
  const std::string link = dangling_link(folder.path);
  const std::string detail =
      link.empty() ? "there is no .params file in " + folder.path.string() : link;
  const std::string fix =
      "run `filprove params fetch 32GiB`, or name the folder of Curio's keys with --params or "
      "srs.param_cache";
  if (needs_one) {
    findings.problem(Fault::kKey, "key", detail, fix);
  } else {
    findings.warn("key", detail, fix);
  }
  return usable;
}

// Whether a usable key also fits the cards is checked with the devices.
void check_required(const daemon::Config& config, const std::vector<filecoin::CircuitId>& usable,
                    Findings& findings) {
  for (const filecoin::CircuitId id : daemon::required_circuits(config)) {
    if (std::ranges::count(usable, id) > 0) continue;
    findings.problem(Fault::kKey, "required",
                     concat("this host must serve ", id.name(),
                            ", and has no usable key for it in ", config.engine.keys.path.string()),
                     concat("run `filprove params fetch ", id.name(),
                            "`, or list the circuits that it does serve in srs.require"));
  }
}

void check_deriving(const engine::Settings& daemon,
                    const std::vector<filecoin::CircuitId>& circuits, bool has_gpu,
                    Findings& findings) {
  for (const filecoin::CircuitId id : circuits) {
    const std::filesystem::path path = keys::key_files(daemon.keys, id).derived;
    if (keys::list_file(path).exists()) continue;
    const auto pays = [&](bool is_short) {
      return has_gpu && daemon.use_derived_keys && keys::deriving_pays(id, is_short);
    };
    if (std::ranges::count(daemon.derive, id) > 0 ||
        (pays(/*is_short=*/true) && daemon.derives_unasked)) {
      // systemd makes this one when it starts the service.
      if (path.parent_path() == environment("CACHE_DIRECTORY")) continue;
      // The daemon makes the folders that are missing.
      std::filesystem::path made = absolute(path);
      while (keys::list_file(made.parent_path()).is_missing()) made = made.parent_path();
      try {
        require_writable(made);
      } catch (const Error& error) {
        findings.warn("key", concat(id.name(), " cannot be derived: ", error.what()),
                      "set srs.derived_folder to a folder that the daemon can write");
      }
    } else if (pays(/*is_short=*/false)) {
      findings.warn("key", id.name() + " has no derived key, so its proofs are slower",
                    "add it to srs.derive, or copy the .derived file from another host");
    }
  }
  for (const keys::PartialFile& file : keys::partial_files(daemon.keys)) {
    if (file.state == keys::PartialFile::kInUse) continue;
    findings.warn("key",
                  concat(file.path.string(), " is unfinished, and takes ", format_size(file.bytes)),
                  file.state == keys::PartialFile::kResumable
                      ? "`filprove params derive` or srs.derive resumes it; or remove it"
                      : "remove it");
  }
}

void check_address_space(Findings& findings) {
  rlimit limit{};
  if (getrlimit(RLIMIT_AS, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY) {
    findings.warn("memory", "the address space is limited to " + format_size(limit.rlim_cur),
                  "lift `ulimit -v`, since CUDA reserves far more than it uses");
  }
}

// Whether the device has room for the circuit. If so, it is added to `able`.
void check_fit(const groth16::Backend& backend, filecoin::CircuitId id,
               std::vector<engine::DeviceNeeds>& able, Findings& findings) {
  const groth16::DeviceInfo device = backend.info();
  const groth16::Needs needs = backend.needs(*filecoin::compiled_circuit(id));
  if (needs.least.device_bytes <= device.limit_bytes) {
    able.push_back({device, needs});
    return;
  }
  findings.problem(
      Fault::kResource, "memory",
      concat(id.name(), " on ", device.name, " needs ", format_size(needs.least.device_bytes),
             " of device memory, but may take ", format_size(device.limit_bytes)),
      "raise --vram-limit, or use a larger card");
}

// For all devices together, which share one copy of the key.
void check_host_fit(const engine::Settings& settings, filecoin::CircuitId id,
                    std::span<const engine::DeviceNeeds> able, Findings& findings) {
  if (able.empty()) return;
  const auto ceilings = engine::Shares::divide(settings, engine::host_memory_limit()).ceilings;
  const uint64_t for_job = ceilings[engine::class_of(id.kind)];
  const auto needs = engine::HostNeeds::of(*filecoin::compiled_circuit(id), id.partitions(), able);
  const std::string subject = concat(
      id.name(), " on ", able.size() == 1 ? able[0].device.name : concat(able.size(), " cards"));
  if (needs.job_bytes > for_job) {
    findings.problem(
        Fault::kResource, "memory",
        concat(subject, " needs ", format_size(needs.job_bytes),
               " of host memory for a job, and the budget leaves it ", format_size(for_job)),
        "raise --memory-limit, memory.total_budget or the cgroup's limit");
  } else if (needs.key_bytes > 0 &&
             needs.job_bytes + needs.key_bytes > ceilings[engine::kSealing]) {
    findings.warn(
        "memory",
        concat(subject, " will read part of its key from the disk for every proof: about ",
               format_size(needs.key_bytes), " of it needs host memory"),
        "for speed, raise the memory budget or keep the key on a fast disk");
  } else if (needs.key_bytes > 0 && able[0].device.is_gpu) {
    findings.ok("memory", concat(subject, " fits, with about ", format_size(needs.key_bytes),
                                 " of its key in host memory"));
  } else {
    findings.ok("memory", subject + " fits with all of its key");
  }
}

// Proves a small WindowPoSt on each device, with a key that the CPU made.
void check_devices(const std::vector<engine::DeviceSettings>& devices, engine::Settings settings,
                   const std::vector<filecoin::CircuitId>& circuits, Findings& findings) {
  const auto id = filecoin::CircuitId::parse("wpost-2k");
  const TemporaryFolder folder;
  InterruptibleWork work;
  const keys::KeyFiles files = keys::key_files({folder.path()}, id);
  groth16::generate_key(*filecoin::compiled_circuit(id), groth16::Trapdoor::random(),
                        {files.params, files.vk, {}}, *cpu::open_backend(), work);
  settings.keys = {folder.path(), /*dev_params=*/true};

  std::map<filecoin::CircuitId, std::vector<engine::DeviceNeeds>> able;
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
        check_fit(backend, circuit, able[circuit], findings);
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
  for (const auto& [circuit, on] : able) check_host_fit(settings, circuit, on, findings);
}

void check_configuration(const Options& options, const daemon::Config& config, Findings& findings) {
  if (!config.file.empty()) findings.ok("configuration", "read " + config.file.string());
  for (const std::string& line : settings_with_sources(options, config)) {
    findings.ok("setting", line);
  }
  for (const std::string& warning : config.warnings) findings.warn("configuration", warning, "");
  for (const Error& error : daemon::check_as_serve_would(config)) {
    findings.problem(error.fault(), "configuration", error.what(), "");
  }
  for (const auto& [detail, fix] : daemon::find_exposures(config)) {
    findings.warn("access", detail, fix);
  }
}

struct Doctor {
  void declare(Command& command) {
    command.flag("--full", full, "Also check each key's digest, and prove a sample with it");
    command.examples({"doctor --full", "doctor -c /data/zk/cuzk.toml"});
  }
  [[nodiscard]] int run(Options options) const;

  bool full = false;
};

int Doctor::run(Options options) const {
  if (options.log_level.empty()) set_log_level(LogLevel::kError);
  Findings findings(options.json);
  const std::optional<Unit> service = become_service(options, findings);
  require_named_configuration(options);
  const daemon::Config served = daemon_configuration(options);
  const daemon::Config config = for_one_command(served);
  check_configuration(options, served, findings);
  if (service) check_units(*service, served, findings);
  const std::vector<engine::DeviceSettings> devices = check_cards(config.devices, findings);
  const std::vector<filecoin::CircuitId> circuits = check_keys(config.engine.keys, full, findings);
  check_required(served, circuits, findings);
  const bool has_gpu = !devices.empty() && !devices.front().ordinals.empty();
  check_deriving(served.engine, circuits, has_gpu, findings);
  check_cleaning(config.engine.keys.path, findings);
  check_lotus(served, circuits, findings);
  check_address_space(findings);
  if (!devices.empty()) check_devices(devices, config.engine, circuits, findings);
  if (full && !devices.empty()) {
    // Reading and loading keys takes minutes, and progress is not shown at the level of errors.
    if (options.log_level.empty()) set_log_level(LogLevel::kWarn);
    try_keys(circuits, config.engine,
             has_gpu ? one_of_each_model(devices, cuda::survey()) : devices, findings);
  }
  return findings.finish();
}

}  // namespace

void add_doctor(Command& parent) {
  parent.add<Doctor>("doctor", "Check this machine and say what to fix");
}

}  // namespace filprove::cli
