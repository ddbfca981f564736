#include "keys/loader.h"

#include <thread>

#include "base/log.h"
#include "groth16/derived_key.h"

namespace filprove::keys {
namespace {

// Closing a file can hang as reading it can, and a key's last owner may be a device's worker.
void destroy_aside(OpenKey* key) {
  std::unique_ptr<OpenKey> owned(key);
  try {
    std::thread([last = std::move(owned)] {}).detach();
  } catch (const std::system_error&) {
    log_debug("no thread could be started to close a key");
  }
}

// The derived key that should be tried; zero for none.
FileId derived_to_use(const LoadOrder& order, const KeyListing& listing) {
  const bool usable = order.use_derived && listing.derived.id != order.verdicts.distrusted;
  return usable ? listing.derived.id : FileId();
}

bool is_current(const OpenKey& key, const LoadOrder& order, const KeyListing& listing) {
  return key.params_file == listing.params.id && key.derived_file == derived_to_use(order, listing);
}

std::shared_ptr<OpenKey> open_key(const Inspection& found, const LoadOrder& order, Work& work) {
  const FileId derived = derived_to_use(order, found.listing);
  groth16::ProvingKey key = *found.plain;
  try {
    if (derived != FileId()) key = groth16::with_derived_key(key, found.entry.files.derived, work);
  } catch (const Error& error) {
    if (error.fault() != Fault::kKey) throw;
    log_warn("the derived key cannot be used, so proofs take the slower plain key",
             {{"circuit", order.id.name()}, {"reason", error.what()}});
  }
  return {new OpenKey{order.id, std::move(key), *found.plain, found.listing.params.id, derived},
          destroy_aside};
}

// Applies what only the daemon knows: that it cannot prove with a .vk file, and its verdicts.
void judge(Inspection& found, const Verdicts& verdicts) {
  KeyEntry& entry = found.entry;
  const bool is_arriving = entry.state == KeyState::kArriving;
  if (found.listing.params.is_missing() && !is_arriving) {
    entry.state = KeyState::kMissing;
    entry.problem = concat("the key for ", entry.id.name(), " is missing: there is no ",
                           entry.files.params.string());
  }
  if (!found.plain || found.listing.params.id != verdicts.condemned) return;
  found.plain.reset();
  if (is_arriving) return;
  entry.state = KeyState::kDamaged;
  entry.problem = verdicts.reason;
}

}  // namespace

Loaded load_key(const KeyFolder& folder, const Catalog& catalog, const LoadOrder& order,
                Work& work) {
  const std::shared_ptr<OpenKey>& open = order.before.key;
  if (open && !order.before.failure) {
    const KeyListing listing = list_key(key_files(folder, order.id, catalog));
    if (listing == order.before.listing && is_current(*open, order, listing)) return order.before;
  }
  Inspection found = inspect_key(folder, order.id, catalog);
  judge(found, order.verdicts);
  Loaded loaded{found.entry, found.listing, open};
  // aria2's control file can outlive a download, so a file that opens is tried if nothing better is
  // at hand. Every proof is verified.
  if (!found.plain || (open && found.entry.state == KeyState::kArriving)) {
    loaded.failure = Error(Fault::kKey, found.entry.problem);
  } else if (open ? !is_current(*open, order, found.listing) : order.is_wanted) {
    loaded.key = open_key(found, order, work);
  }
  return loaded;
}

}  // namespace filprove::keys
