#include "cli/key_survey.h"

namespace filprove::cli {

std::string_view KeyEntry::state() const {
  if (!is_present()) return "missing";
  if (!problem.empty()) return "damaged";
  return is_official ? "official" : "development";
}

KeyEntry survey_key(const std::filesystem::path& folder, filecoin::CircuitId id) {
  KeyEntry entry{id, engine::key_files(folder, id)};
  const engine::KeyFolder any_key{folder, /*dev_params=*/true};
  try {
    entry.has_params = exists(entry.files.params);
    entry.has_vk = exists(entry.files.vk);
    entry.has_derived = exists(entry.files.derived);
    if (entry.has_params) {
      entry.params_bytes = InputFile(entry.files.params, Fault::kKey).size();
      entry.is_official = engine::is_official(engine::open_proving_key(any_key, id).vk, id);
    } else if (entry.has_vk) {
      entry.is_official = engine::is_official(engine::read_verifying_key(any_key, id), id);
    }
  } catch (const Error& error) {
    if (error.fault() != Fault::kKey) throw;
    entry.problem = error.what();
  }
  return entry;
}

std::vector<KeyEntry> survey_keys(const std::filesystem::path& folder, Work& work) {
  const auto circuits = filecoin::all_circuits();
  std::vector<KeyEntry> entries;
  for (const filecoin::CircuitId id : circuits) {
    entries.push_back(survey_key(folder, id));
    work.progress("opening keys", entries.size(), circuits.size());
  }
  return entries;
}

}  // namespace filprove::cli
