#include "keys/loader.h"

#include <algorithm>

#include "base/bytes.h"
#include "base/cause.h"
#include "base/log.h"
#include "groth16/derived_key.h"

namespace filprove::keys {
namespace {

// The derived key that should be tried; zero for none.
FileId derived_to_use(const LoadOrder& order, const KeyListing& listing) {
  const bool usable = order.use_derived && listing.derived.id != order.verdicts.distrusted;
  return usable ? listing.derived.id : FileId();
}

bool is_current(const OpenKey& key, const LoadOrder& order, const KeyListing& listing) {
  return key.params_file == listing.params.id && key.derived_file == derived_to_use(order, listing);
}

// Null if it would be no better than `open`.
std::shared_ptr<const OpenKey> open_key(const Inspection& found, const LoadOrder& order,
                                        const OpenKey* open) {
  OpenKey fresh{*found.plain, *found.plain, found.listing.params.id,
                derived_to_use(order, found.listing)};
  try {
    if (fresh.derived_file != FileId()) {
      fresh.key = groth16::open_derived_key(fresh.plain, found.entry.files.derived);
    }
  } catch (const Error& error) {
    if (error.fault() != Fault::kKey) throw;
    // One that cannot be read is tried again at every look.
    if (error.cause() == Cause::kSystemCall) fresh.derived_file = {};
    if (open != nullptr && open->params_file == fresh.params_file &&
        open->derived_file == fresh.derived_file) {
      return nullptr;
    }
    log_warn("the derived key cannot be used, so proofs take the slower plain key",
             {{"circuit", order.id.name()}, {"reason", error.what()}});
  }
  return std::make_shared<const OpenKey>(std::move(fresh));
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
                const OpenKey* open) {
  if (open != nullptr && !order.before.failure) {
    const KeyListing listing = list_key(key_files(folder, order.id, catalog));
    if (listing == order.before.listing && is_current(*open, order, listing)) return {order.before};
  }
  Inspection found = inspect_key(folder, order.id, catalog);
  judge(found, order.verdicts);
  Loaded loaded{{found.entry, found.listing}};
  // aria2's control file can outlive a download, so a file that opens is tried if nothing better is
  // at hand. Every proof is verified.
  if (!found.plain || (open != nullptr && found.entry.state == KeyState::kArriving)) {
    loaded.findings.failure = Error(Fault::kKey, found.entry.problem);
  } else if (open != nullptr ? !is_current(*open, order, found.listing) : order.is_wanted) {
    loaded.key = open_key(found, order, open);
  }
  return loaded;
}

std::string find_corruption(const InputFile& params, filecoin::CircuitId id, const Catalog& catalog,
                            bool is_official, Work& work) {
  const std::string name = params.path().string();
  if (is_official) {
    const std::string digest = groth16::key_digest(params, work);
    const std::string_view published = catalog.official_key(id).params_digest;
    return digest == published
               ? ""
               : concat(name, " is corrupt: its digest is ", digest, ", not ", published);
  }
  // No point is all zeros, not even the identity. Downloads leave holes of far more than this.
  constexpr uint64_t kStride = 64 * kKiB;
  std::array<uint8_t, 512> sample{};
  for (uint64_t at = 0; at + sample.size() <= params.size(); at += kStride) {
    work.checkpoint();
    params.read(at, sample);
    if (std::ranges::all_of(sample, [](uint8_t byte) { return byte == 0; })) {
      return concat(name, " is corrupt: it has a hole at byte ", at);
    }
  }
  return {};
}

}  // namespace filprove::keys
