#include "keys/deriver.h"

#include <utility>

#include "base/bytes.h"
#include "base/cause.h"
#include "base/log.h"
#include "groth16/derived_file.h"
#include "groth16/derived_key.h"
#include "keys/partial_files.h"
#include "keys/state.h"

namespace filprove::keys {
namespace {

bool is_intact(const Inspection& found, Work& work) {
  if (!found.entry.has_derived) return false;
  try {
    std::ignore = groth16::with_derived_key(*found.plain, found.entry.files.derived, work);
    return true;
  } catch (const Error& error) {
    // A file that cannot be read may well be good.
    if (error.fault() != Fault::kKey || error.cause() == Cause::kSystemCall) throw;
    log_warn("a derived key is made again", {{"reason", error.what()}});
    return false;
  }
}

// The work takes two and a half times the derived key's size while it lasts.
void require_ample_room(const Inspection& found) {
  const std::filesystem::path& path = found.entry.files.derived;
  const uint64_t wanted = 4 * groth16::derived_file_bytes(*found.plain->circuit);
  std::error_code unknown;  // then deriving names the cause
  const uint64_t free = space(path.parent_path(), unknown).available;
  if (free >= wanted || list_file(groth16::checkpoint_path(path)).exists()) return;
  fail(Fault::kMachine, path.parent_path().string(), " has ", format_size(free),
       " free, and a key is derived unasked only with ", format_size(wanted),
       "; set srs.derived_folder, or name the circuit in srs.derive");
}

}  // namespace

bool deriving_pays(filecoin::CircuitId id, bool is_short) {
  if (id.kind == filecoin::Kind::kWindowPost && !is_short) return false;
  return id.kind != filecoin::Kind::kWinningPost && id.sector_bytes >= 32 * kGiB;
}

void derive_into(const KeyFolder& folder, const groth16::ProvingKey& plain,
                 const std::filesystem::path& path, const groth16::RunProgram& run, Work& work) {
  std::error_code error;
  if (!folder.derived_path.empty()) create_directories(folder.derived_path, error);
  if (error) {
    fail(Fault::kMachine, "cannot create ", folder.derived_path.string(),
         " (srs.derived_folder): ", error.message());
  }
  remove_abandoned_files(folder);
  groth16::derive_key(plain, path, run, work);
}

KeyListing ensure_derived(const KeyFolder& folder, filecoin::CircuitId id, const Catalog& catalog,
                          bool needs_ample_room, const groth16::RunProgram& run, Work& work) {
  Inspection found = inspect_key(folder, id, catalog);
  if (!found.plain) fail(Fault::kKey, found.entry.problem);
  const std::filesystem::path& path = found.entry.files.derived;
  if (!is_intact(found, work)) {
    if (needs_ample_room) require_ample_room(found);
    const Clock::time_point start = Clock::now();
    bool has_begun = false;
    const auto announced = [&](const groth16::ProgramCall& call) {
      if (!std::exchange(has_begun, true)) {
        log_info("deriving a key between jobs", {{"circuit", id.name()}, {"file", path.string()}});
      }
      run(call);
    };
    derive_into(folder, *found.plain, path, announced, work);
    found.listing.derived = list_file(path);
    log_info("key derived",
             {{"circuit", id.name()}, {"took", format_duration(Clock::now() - start)}});
  }
  remove_checkpoint(path);
  return found.listing;
}

}  // namespace filprove::keys
