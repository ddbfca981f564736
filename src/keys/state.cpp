#include "keys/state.h"

#include <array>

#include "base/cause.h"

namespace filprove::keys {
namespace {

// Fills in all that follows from opening the files.
void open_files(const KeyFolder& folder, const Catalog& catalog, Inspection& found) {
  KeyEntry& entry = found.entry;
  const auto reject = [&](KeyState state, std::string problem) {
    entry.state = state;
    entry.problem = std::move(problem);
  };
  for (const auto& [path, listed] :
       {std::pair(entry.files.params, found.listing.params), {entry.files.vk, found.listing.vk}}) {
    if (listed.is_missing()) continue;
    std::string why = why_unreadable(path);
    if (!why.empty()) return reject(KeyState::kUnreadable, std::move(why));
  }
  if (!entry.has_params && !entry.has_vk) return;

  KeyFolder any_key = folder;
  any_key.dev_params = true;
  try {
    if (entry.has_params) found.plain = open_proving_key(any_key, entry.id, catalog);
    const groth16::VerifyingKey vk =
        found.plain ? found.plain->vk : read_verifying_key(any_key, entry.id, catalog);
    entry.is_official = is_official(vk, entry.id, catalog);
    entry.state = entry.is_official ? KeyState::kOfficial : KeyState::kDevelopment;
    if (entry.is_official || folder.dev_params) return;
    found.plain.reset();
    reject(
        KeyState::kRefused,
        why_refused(vk, entry.has_params ? entry.files.params : entry.files.vk, entry.id, catalog));
  } catch (const Error& error) {
    if (error.fault() != Fault::kKey) throw;
    reject(error.cause() == Cause::kSystemCall ? KeyState::kUnreadable : KeyState::kDamaged,
           error.what());
  }
}

}  // namespace

std::string_view state_name(KeyState state) {
  static constexpr auto kNames = std::to_array<std::string_view>(
      {"missing", "arriving", "unreadable", "damaged", "refused", "development", "official"});
  return kNames.at(static_cast<size_t>(state));
}

Inspection inspect_key(const KeyFolder& folder, filecoin::CircuitId id, const Catalog& catalog) {
  const KeyFiles files = key_files(folder, id, catalog);
  KeyListing listing = list_key(files);
  // A file that is swapped meanwhile is opened again. One that never rests is being written.
  constexpr int kMaxAttempts = 3;
  for (int attempt = 1;; ++attempt) {
    Inspection found{.entry = {.id = id,
                               .files = files,
                               .has_params = listing.params.exists(),
                               .has_vk = listing.vk.exists(),
                               .has_derived = listing.derived.exists(),
                               .params_bytes = listing.params.id.bytes},
                     .listing = listing};
    open_files(folder, catalog, found);
    listing = list_key(files);
    if (!listing.download.empty()) {
      found.entry.state = KeyState::kArriving;
      found.entry.problem =
          concat("the download of ", files.params.string(), " has not finished: there is ",
                 listing.download.filename().string(), " beside it");
      if (listing.params != found.listing.params) found.plain.reset();
      return found;
    }
    if (listing.params == found.listing.params) return found;
    if (attempt < kMaxAttempts) continue;
    found.entry.state = KeyState::kArriving;
    found.entry.problem = files.params.string() + " is still being written";
    found.plain.reset();
    return found;
  }
}

std::vector<KeyEntry> survey_keys(const KeyFolder& folder, Work& work) {
  const auto circuits = filecoin::all_circuits();
  std::vector<KeyEntry> entries;
  for (const filecoin::CircuitId id : circuits) {
    entries.push_back(survey_key(folder, id));
    work.progress("opening keys", entries.size(), circuits.size());
  }
  return entries;
}

}  // namespace filprove::keys
