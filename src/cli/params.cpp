// params list, check, generate and derive.
#include <absl/strings/str_join.h>
#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/bytes.h"
#include "base/log.h"
#include "base/path.h"
#include "cli/commands.h"
#include "cli/phases.h"
#include "cli/setup.h"
#include "groth16/derived_file.h"
#include "groth16/derived_key.h"
#include "groth16/dev_key.h"
#include "groth16/suffix_sums.h"
#include "keys/check.h"
#include "keys/deriver.h"
#include "keys/partial_files.h"

namespace filprove::cli {
namespace {

using filecoin::CircuitId;
using keys::KeyEntry;

Json path_if(bool present, const std::filesystem::path& path) {
  return present ? Json(path.string()) : Json();
}

Json entry_json(const KeyEntry& entry) {
  return {{"circuit", entry.id.name()},
          {"state", state_name(entry.state)},
          {"params", path_if(entry.has_params, entry.files.params)},
          {"params_bytes", entry.params_bytes},
          {"vk", path_if(entry.has_vk, entry.files.vk)},
          {"derived", path_if(entry.has_derived, entry.files.derived)},
          {"problem", entry.problem.empty() ? Json() : Json(entry.problem)}};
}

void require_space(const std::filesystem::path& folder, uint64_t bytes) {
  std::error_code unknown;
  const std::filesystem::space_info space = std::filesystem::space(folder, unknown);
  if (!unknown && space.capacity > 0 && space.available < bytes) {
    fail(Fault::kMachine, "the key needs ", format_size(bytes), ", but ", folder.string(),
         " has only ", format_size(space.available), " free");
  }
}

void print_made(const Options& options, const KeyEntry& entry, std::string_view what,
                const std::filesystem::path& file, Clock::time_point start) {
  const Seconds took = Clock::now() - start;
  if (options.json) {
    Json result = entry_json(entry);
    result["seconds"] = took.count();
    print_json(result);
  } else {
    print_text("made ", what, " for ", entry.id.name(), " in ", format_duration(took), ", in ",
               file.parent_path().string());
  }
}

struct ListKeys {
  void declare(Command& command) {
    command.uses({"--config", "--params", "--dev-params", "--json"});
    command.examples({"params list"});
  }
  [[nodiscard]] int run(const Options& options) const;
};

int ListKeys::run(const Options& options) const {
  keys::KeyFolder folder = configuration(options).engine.keys;
  folder.dev_params = true;  // the list says what a key is, not whether these flags accept it
  ConsoleWork work;
  const std::vector<KeyEntry> entries = survey_keys(folder, work);
  const std::vector<keys::PartialFile> partial = keys::partial_files(folder);
  if (options.json) {
    Json files = Json::array();
    for (const keys::PartialFile& file : partial) {
      files.push_back(
          {{"path", file.path.string()}, {"bytes", file.bytes}, {"state", file.state_name()}});
    }
    Json keys = Json::array();
    for (const KeyEntry& entry : entries) keys.push_back(entry_json(entry));
    print_json({{"folder", folder.path.string()}, {"keys", keys}, {"partial_files", files}});
    return kDone;
  }
  Table table("llrlll");
  table.add({"CIRCUIT", "STATE", ".params", ".vk", "DERIVED"});
  for (const KeyEntry& entry : entries) {
    table.add({entry.id.name(), std::string(state_name(entry.state)),
               entry.has_params ? format_size(entry.params_bytes) : "-", entry.has_vk ? "yes" : "-",
               entry.has_derived ? "yes" : "-", entry.problem});
  }
  print_text("keys in ", folder.path.string(),
             keys::list_file(folder.path).is_missing() ? " (no such folder)" : "");
  table.print();
  for (const keys::PartialFile& file : partial) {
    print_text("unfinished, ", file.state_name(), ", ", format_size(file.bytes), ": ",
               file.path.string());
  }
  return kDone;
}

struct CheckKeys {
  void declare(Command& command) {
    add_circuit_argument(command, circuit_id);
    command.uses({"--config", "--params", "--dev-params", "--json"});
    command.examples({"params check", "params check wpost-32g"});
  }
  [[nodiscard]] int run(const Options& options) const;

  std::string circuit_id;
};

int CheckKeys::run(const Options& options) const {
  const keys::KeyFolder folder = configuration(options).engine.keys;
  ConsoleWork work;
  std::vector<KeyEntry> entries;
  if (circuit_id.empty()) {
    entries = survey_keys(folder, work);
    std::erase_if(entries, [](const KeyEntry& entry) { return !entry.is_present(); });
    if (entries.empty()) fail(Fault::kKey, "there are no keys in ", folder.path.string());
  } else {
    entries = {survey_key(folder, CircuitId::parse(circuit_id))};
  }

  Json keys = Json::array();
  std::vector<std::string> failed;
  for (KeyEntry& entry : entries) {
    std::string finding;
    try {
      if (entry.problem.empty()) finding = check_key(folder, entry, work);
    } catch (const Error& error) {
      if (error.fault() != Fault::kKey) throw;
      entry.problem = error.what();
    }
    const bool ok = entry.problem.empty();
    if (!ok) failed.push_back(entry.id.name() + ": " + entry.problem);
    keys.push_back({{"circuit", entry.id.name()},
                    {"ok", ok},
                    {"official", entry.is_official},
                    {"detail", ok ? finding : entry.problem}});
    if (!options.json) print_text(entry.id.name(), ok ? ": ok, " + finding : ": FAILED");
  }
  if (options.json) print_json({{"ok", failed.empty()}, {"keys", keys}});
  if (!failed.empty()) fail(Fault::kKey, absl::StrJoin(failed, "; "));
  return kDone;
}

struct GenerateKey {
  void declare(Command& command) {
    add_circuit_argument(command, circuit_id).required();
    command.flag("--derived", derived, "Also write the derived key");
    command.uses({"--config", "--params", "--backend", "--vram-limit", "--json"});
    command.examples({"params generate wpost-2k --params /tmp/dev-keys"});
  }
  [[nodiscard]] int run(const Options& options) const;

  std::string circuit_id;
  bool derived = false;
};

int GenerateKey::run(const Options& options) const {
  const auto id = CircuitId::parse(circuit_id);
  if (options.params.empty()) {
    fail(Fault::kUsage,
         "params generate needs --params DIR: development keys carry the official "
         "file names, so they need a folder of their own");
  }
  const daemon::Config config = configuration(options);
  const std::filesystem::path& folder = config.engine.keys.path;
  const keys::KeyFiles files = keys::key_files(config.engine.keys, id);
  for (const std::filesystem::path& file : {files.params, files.vk, files.derived}) {
    if (exists(file)) fail(Fault::kUsage, file.string(), " exists and will not be overwritten");
  }
  make_folders(folder);
  if (derived) make_folders(files.derived.parent_path());
  keys::remove_abandoned_files(config.engine.keys);

  const Clock::time_point start = Clock::now();
  InterruptibleWork work;
  const auto circuit = filecoin::compiled_circuit(id);
  require_space(folder, groth16::key_file_bytes(*circuit) +
                            (derived ? groth16::derived_file_bytes(*circuit) : 0));
  const auto backend = engine::open_first_backend(config.devices);
  log_info("making a development key, which is insecure and which the network does not accept",
           {{"circuit", id.name()}, {"device", backend->info().name}});
  // On a CPU the first points take a while.
  work.progress("making the key", 0, 1);
  groth16::generate_key(*circuit, groth16::Trapdoor::random(),
                        {files.params, files.vk, derived ? files.derived : ""}, *backend, work);
  print_made(options, survey_key(config.engine.keys, id), "a development key", files.params, start);
  return kDone;
}

struct DeriveKey {
  void declare(Command& command) {
    add_circuit_argument(command, circuit_id).required();
    command.uses({"--config", "--params", "--dev-params", "--backend", "--vram-limit", "--json"});
    command.examples({"params derive porep-32g"});
  }
  [[nodiscard]] int run(const Options& options) const;

  std::string circuit_id;
};

int DeriveKey::run(const Options& options) const {
  const auto id = CircuitId::parse(circuit_id);
  const daemon::Config config = configuration(options);
  const Clock::time_point start = Clock::now();
  InterruptibleWork work;
  const groth16::ProvingKey plain = keys::open_proving_key(config.engine.keys, id);
  const std::filesystem::path path = keys::key_files(config.engine.keys, id).derived;
  const auto backend = engine::open_first_backend(config.devices);
  if (!keys::deriving_pays(id, /*is_short=*/true)) {
    log_info("a derived key makes these proofs hardly faster", {{"circuit", id.name()}});
  } else if (!backend->info().is_gpu && !groth16::takes_suffix_sums(*plain.circuit)) {
    log_warn("on a CPU this takes over a hundred core-hours: derive it on a GPU host and copy it");
  }
  const auto run = [&](const groth16::ProgramCall& call) { call.run_on(*backend, work); };
  keys::derive_into(config.engine.keys, plain, path, run, work);
  print_made(options, survey_key(config.engine.keys, id), "the derived key", path, start);
  return kDone;
}

struct Params {
  void declare(Command& command) {
    command.add<ListKeys>("list", "Show which keys are there");
    add_params_fetch(command);
    command.add<CheckKeys>("check", "Check the digests of keys");
    command.add<GenerateKey>("generate", "Make an insecure development key");
    command.add<DeriveKey>("derive", "Make the derived key, with which proofs are faster");
    command.examples({"params fetch 32GiB", "params list"});
  }
};

}  // namespace

void add_params(Command& parent) {
  parent.add<Params>("params", "List, fetch, check and make keys");
}

}  // namespace filprove::cli
