// params list, check, generate and derive.
#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/bytes.h"
#include "base/log.h"
#include "cli/commands.h"
#include "cli/key_survey.h"
#include "cli/phases.h"
#include "cli/setup.h"
#include "groth16/derived_file.h"
#include "groth16/derived_key.h"
#include "groth16/dev_key.h"

namespace filprove::cli {
namespace {

using filecoin::CircuitId;

Json path_if(bool present, const std::filesystem::path& path) {
  return present ? Json(path.string()) : Json();
}

Json entry_json(const KeyEntry& entry) {
  return {{"circuit", entry.id.name()},
          {"state", entry.state()},
          {"params", path_if(entry.has_params, entry.files.params)},
          {"params_bytes", entry.params_bytes},
          {"vk", path_if(entry.has_vk, entry.files.vk)},
          {"derived", path_if(entry.has_derived, entry.files.derived)},
          {"problem", entry.problem.empty() ? Json() : Json(entry.problem)}};
}

template <class Group>
void read_every_point(const groth16::PointArray& array, std::string_view task, Work& work) {
  constexpr uint32_t kChunk = 1 << 18;
  std::vector<Affine<Group>> points;
  for (uint32_t first = 0; first < array.count; first += kChunk) {
    points.resize(std::min(kChunk, array.count - first));
    array.read<Group>(first, points);
    work.progress(task, first + points.size(), array.count);
  }
}

void require_digest(const std::filesystem::path& path, std::string_view published, Work& work) {
  const std::string digest = groth16::key_digest(InputFile(path, Fault::kKey), work);
  if (digest != published) {
    fail(Fault::kKey, path.string(), " has the digest ", digest, ", but the published one is ",
         published, "; fetch the file again");
  }
}

// Returns what was found to hold. Throws kKey.
std::string check_key(const engine::KeyFolder& folder, const KeyEntry& entry, Work& work) {
  const filecoin::OfficialKey official = filecoin::official_key(entry.id);
  std::ignore = engine::read_verifying_key(folder, entry.id);
  if (entry.has_vk && entry.is_official) require_digest(entry.files.vk, official.vk_digest, work);
  if (!entry.has_params) return concat(entry.state(), " .vk, without a .params file");

  const groth16::ProvingKey key = engine::open_proving_key(folder, entry.id);
  std::string finding = "the digest is the published one";
  if (entry.is_official) {
    require_digest(entry.files.params, official.params_digest, work);
  } else {
    finding = "a development key has no published digest; every point is on the curve";
    const std::string task = "reading the points of " + entry.id.name();
    for (const groth16::Query query : {groth16::kH, groth16::kL, groth16::kA, groth16::kB1}) {
      read_every_point<Group1>(key.queries.at(query), task, work);
    }
    read_every_point<Group2>(key.queries.at(groth16::kB2), task, work);
  }
  if (!entry.has_derived) return finding;
  groth16::with_derived_key(key, entry.files.derived, work);
  return finding + "; the derived key is intact";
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
                Clock::time_point start) {
  const Seconds took = Clock::now() - start;
  if (options.json) {
    Json result = entry_json(entry);
    result["seconds"] = took.count();
    print_json(result);
  } else {
    print_text("made ", what, " for ", entry.id.name(), " in ", format_duration(took), ", in ",
               entry.files.params.parent_path().string());
  }
}

}  // namespace

int run_params_list(const Options& options) {
  const std::filesystem::path folder = configuration(options).engine.keys.path;
  ConsoleWork work;
  const std::vector<KeyEntry> entries = survey_keys(folder, work);
  if (options.json) {
    Json keys = Json::array();
    for (const KeyEntry& entry : entries) keys.push_back(entry_json(entry));
    print_json({{"folder", folder.string()}, {"keys", keys}});
    return kDone;
  }
  Table table("llrlll");
  table.add({"CIRCUIT", "STATE", ".params", ".vk", "DERIVED"});
  for (const KeyEntry& entry : entries) {
    table.add({entry.id.name(), std::string(entry.state()),
               entry.has_params ? format_size(entry.params_bytes) : "-", entry.has_vk ? "yes" : "-",
               entry.has_derived ? "yes" : "-", entry.problem});
  }
  print_text("keys in ", folder.string(), is_directory(folder) ? "" : " (no such folder)");
  table.print();
  return kDone;
}

int run_params_check(const Options& options) {
  const engine::KeyFolder folder = configuration(options).engine.keys;
  ConsoleWork work;
  std::vector<KeyEntry> entries;
  if (options.circuit.empty()) {
    entries = survey_keys(folder.path, work);
    std::erase_if(entries, [](const KeyEntry& entry) { return !entry.is_present(); });
    if (entries.empty()) fail(Fault::kKey, "there are no keys in ", folder.path.string());
  } else {
    entries = {survey_key(folder.path, CircuitId::parse(options.circuit))};
  }

  Json keys = Json::array();
  std::string failed;
  for (KeyEntry& entry : entries) {
    std::string finding;
    try {
      if (entry.problem.empty()) finding = check_key(folder, entry, work);
    } catch (const Error& error) {
      if (error.fault() != Fault::kKey) throw;
      entry.problem = error.what();
    }
    const bool ok = entry.problem.empty();
    if (!ok) failed += concat(failed.empty() ? "" : "; ", entry.id.name(), ": ", entry.problem);
    keys.push_back({{"circuit", entry.id.name()},
                    {"ok", ok},
                    {"official", entry.is_official},
                    {"detail", ok ? finding : entry.problem}});
    if (!options.json) print_text(entry.id.name(), ok ? ": ok, " + finding : ": FAILED");
  }
  if (options.json) print_json({{"ok", failed.empty()}, {"keys", keys}});
  if (!failed.empty()) fail(Fault::kKey, failed);
  return kDone;
}

int run_params_generate(const Options& options) {
  const auto id = CircuitId::parse(options.circuit);
  if (options.params.empty()) {
    fail(Fault::kUsage,
         "params generate needs --params DIR: development keys carry the official "
         "file names, so they need a folder of their own");
  }
  const server::Config config = configuration(options);
  const std::filesystem::path& folder = config.engine.keys.path;
  const engine::KeyFiles files = engine::key_files(folder, id);
  for (const std::filesystem::path& file : {files.params, files.vk, files.derived}) {
    if (exists(file)) fail(Fault::kUsage, file.string(), " exists and will not be overwritten");
  }
  create_directories(folder);

  const Clock::time_point start = Clock::now();
  InterruptibleWork work;
  const auto circuit = filecoin::compiled_circuit(id);
  require_space(folder, groth16::key_file_bytes(*circuit) +
                            (options.derived ? groth16::derived_file_bytes(*circuit) : 0));
  const auto backend = engine::open_first_backend(config.devices);
  log_info("making a development key, which is insecure and which the network does not accept",
           {{"circuit", id.name()}, {"device", backend->info().name}});
  // On a CPU the first points take a while.
  work.progress("making the key", 0, 1);
  groth16::generate_key(*circuit, groth16::Trapdoor::random(),
                        {files.params, files.vk, options.derived ? files.derived : ""}, *backend,
                        work);
  print_made(options, survey_key(folder, id), "a development key", start);
  return kDone;
}

int run_params_derive(const Options& options) {
  const auto id = CircuitId::parse(options.circuit);
  const server::Config config = configuration(options);
  const std::filesystem::path& folder = config.engine.keys.path;
  const Clock::time_point start = Clock::now();
  InterruptibleWork work;
  const groth16::ProvingKey plain = engine::open_proving_key(config.engine.keys, id);
  const std::filesystem::path path = engine::key_files(folder, id).derived;
  require_writable(path);
  require_space(folder, groth16::derived_file_bytes(*plain.circuit));
  groth16::derive_key(plain, path, *engine::open_first_backend(config.devices), work);
  print_made(options, survey_key(folder, id), "the derived key", start);
  return kDone;
}

}  // namespace filprove::cli
