#include "engine/key_store.h"

#include <sys/stat.h>

#include <utility>

#include "base/log.h"
#include "groth16/derived_key.h"

namespace filprove::engine {
namespace {

// From this size on, a derived key saves a GPU seconds.
constexpr unsigned kLargeLogDomain = 25;

KeyLease lease(std::shared_ptr<OpenKey> key) {
  struct Use {
    explicit Use(std::shared_ptr<OpenKey> used) : key(std::move(used)) { ++key->users; }
    Use(const Use&) = delete;
    Use& operator=(const Use&) = delete;
    ~Use() {
      key->last_used = Clock::now();
      --key->users;
    }
    std::shared_ptr<OpenKey> key;
  };
  const auto use = std::make_shared<Use>(std::move(key));
  return {use, &use->key};
}

std::shared_ptr<OpenKey> retire(std::shared_ptr<OpenKey>& key) {
  if (key) key->retired = true;
  return std::move(key);
}

}  // namespace

KeyStore::KeyStore(const Settings& settings, const Catalog& catalog, bool has_gpu)
    : folder_(settings.keys),
      catalog_(catalog),
      has_gpu_(has_gpu),
      use_derived_(settings.use_derived_keys) {}

KeyStore::Stamp KeyStore::stamp(const std::filesystem::path& path) {
  struct stat file{};
  if (stat(path.c_str(), &file) != 0) return {};
  return {file.st_ino, file.st_size, file.st_mtim.tv_sec, file.st_mtim.tv_nsec};
}

KeyFiles KeyStore::files(filecoin::CircuitId id) const {
  return key_files(folder_.path, id, catalog_);
}

std::shared_ptr<OpenKey> KeyStore::open_plain(filecoin::CircuitId id) const {
  return std::make_shared<OpenKey>(id, open_proving_key(folder_, id, catalog_));
}

void KeyStore::add_derived(OpenKey& open, Job& job) const {
  try {
    open.key = groth16::with_derived_key(open.key, files(open.id).derived, job);
  } catch (const Error& error) {
    if (error.fault() != Fault::kKey) throw;
    log_warn("the derived key cannot be used, so proofs take the slower plain key",
             {{"circuit", open.id.name()}, {"reason", error.what()}});
  }
}

void KeyStore::tell_of_no_derived(const OpenKey& open) const {
  const bool matters = has_gpu_ && open.key.circuit->log_domain() >= kLargeLogDomain;
  log_record(matters ? LogLevel::kWarn : LogLevel::kInfo,
             concat("there is no derived key, so proofs take the slower plain key; `filprove "
                    "params derive ",
                    open.id.name(), "` makes one"));
}

KeyLease KeyStore::acquire(filecoin::CircuitId id, Job& job) {
  const KeyFiles paths = files(id);
  std::unique_lock lock(mutex_);
  Slot& slot = slots_[id];
  while (!opened_.wait(lock, job.stop_token(), [&] { return !slot.opening; })) job.checkpoint();

  // The folder may be slow, so the slot is claimed and the others are left unlocked.
  slot.opening = true;
  const Slot known = slot;
  const bool use_derived = use_derived_;
  lock.unlock();
  const auto reopen = [&] {
    lock.lock();
    slot.opening = false;
    opened_.notify_all();
  };

  Stamps stamps{stamp(paths.params), stamp(paths.vk), use_derived ? stamp(paths.derived) : Stamp()};
  const bool lacks_derived = use_derived && stamps.derived == Stamp();
  if (stamps.derived == known.distrusted) stamps.derived = {};
  std::shared_ptr<OpenKey> key = known.key;
  try {
    if (!known.condemnation.empty() && stamps.params == known.condemned) {
      fail(Fault::kKey, known.condemnation);
    }
    if (!key || key->retired || stamps != known.stamps) {
      key = open_plain(id);
      if (stamps.derived != Stamp()) add_derived(*key, job);
      log_info("key opened", {{"circuit", id.name()}, {"derived", key->key.is_derived()}});
    }
  } catch (...) {
    reopen();
    retire(slot.key);
    throw;
  }
  reopen();
  if (lacks_derived && !std::exchange(slot.told_of_no_derived, true)) tell_of_no_derived(*key);
  if (key != known.key) {
    retire(slot.key);
    slot.key = key;
    slot.stamps = stamps;
  }
  return lease(std::move(key));
}

KeyLease KeyStore::acquire_private(filecoin::CircuitId id) const {
  KeyLease key = lease(open_plain(id));
  (*key)->retired = true;
  return key;
}

std::shared_ptr<OpenKey> KeyStore::close(filecoin::CircuitId id) {
  const std::scoped_lock lock(mutex_);
  Slot& slot = slots_[id];
  if (slot.opening || (slot.key && slot.key->users > 0)) {
    fail(Fault::kResource, "the key for ", id.name(), " is in use");
  }
  return retire(slot.key);
}

void KeyStore::condemn(filecoin::CircuitId id, const std::string& reason) {
  const Stamp params = stamp(files(id).params);
  const std::scoped_lock lock(mutex_);
  Slot& slot = slots_[id];
  slot.condemned = params;
  slot.condemnation = reason;
  retire(slot.key);
}

void KeyStore::distrust_derived(filecoin::CircuitId id) {
  const Stamp derived = stamp(files(id).derived);
  const std::scoped_lock lock(mutex_);
  slots_[id].distrusted = derived;
}

void KeyStore::use_derived(bool use) {
  const std::scoped_lock lock(mutex_);
  use_derived_ = use;
}

std::shared_ptr<OpenKey> KeyStore::find(filecoin::CircuitId id) const {
  const std::scoped_lock lock(mutex_);
  const auto slot = slots_.find(id);
  return slot == slots_.end() ? nullptr : slot->second.key;
}

}  // namespace filprove::engine
