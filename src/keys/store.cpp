#include "keys/store.h"

#include <absl/cleanup/cleanup.h>

#include <algorithm>
#include <condition_variable>
#include <deque>
#include <map>
#include <mutex>
#include <shared_mutex>
#include <thread>
#include <utility>

#include "base/cause.h"
#include "base/log.h"
#include "keys/loader.h"

namespace filprove::keys {
namespace {

using filecoin::CircuitId;

// A waiting job is woken by its loader. This only paces its checkpoints and its progress bar.
constexpr std::chrono::milliseconds kCheckpointInterval{50};
constexpr std::chrono::seconds kWaitForFirstScan{2};
constexpr std::chrono::seconds kWaitForThreads{1};

struct Progress {
  std::string task;
  uint64_t done = 0;
  uint64_t total = 0;
};

struct Slot {
  [[nodiscard]] bool is_loading() const { return answered < asked; }
  // Forgets a key that was retired.
  const std::shared_ptr<OpenKey>& key() {
    if (loaded.key && loaded.key->retired) loaded.key.reset();
    return loaded.key;
  }

  Loaded loaded;
  Verdicts verdicts;
  uint64_t version = 0;
  // Requests for a pass are numbered. A pass answers those that were made before it began.
  uint64_t asked = 0;
  uint64_t answered = 0;
  Clock::time_point loading_since;
  size_t waiters = 0;
  uint64_t rulings = 0;  // counts changes that make a pass under way worthless
  Progress progress;
  bool told_of_no_derived = false;
};

}  // namespace

// What the threads share with the store, which a stuck one may outlive.
class KeyStore::Shared : public std::enable_shared_from_this<Shared> {
 public:
  Shared(StoreSettings settings, Catalog catalog)
      : settings_(std::move(settings)),
        catalog_(std::move(catalog)),
        use_derived_(settings_.use_derived) {
    // A thread that outlives the store must not reach what the caller's catalog refers to.
    for (const CircuitId id : filecoin::all_circuits()) {
      slots_[id].loaded.entry.id = id;
      filecoin::OfficialKey& official = official_keys_[id] = catalog_.official_key(id);
      official.params_digest = digests_.emplace_back(official.params_digest);
      official.vk_digest = digests_.emplace_back(official.vk_digest);
    }
    catalog_.official_key = [this](CircuitId id) { return official_keys_.at(id); };
    catalog_.compiled_circuit = [this, compile = catalog_.compiled_circuit](CircuitId id) {
      const std::shared_lock lock(compiling_);
      if (stopping_) fail(Fault::kCancelled, "the key store is closing");
      return compile(id);
    };
  }

  void start() {
    if (settings_.scan_interval == Clock::duration()) return;
    std::unique_lock lock(mutex_);
    spawn([this] { scan(); });
    changed_.wait_for(lock, std::max<Clock::duration>(kWaitForFirstScan, settings_.patience),
                      [&] { return has_scanned_ && threads_ == 1; });
  }

  void stop() {
    stopping_ = true;
    // Compiling a circuit ends by itself, and must not run on while the process exits.
    {
      const std::scoped_lock no_compiling(compiling_);
    }
    std::unique_lock lock(mutex_);
    changed_.notify_all();
    changed_.wait_for(lock, kWaitForThreads, [&] { return threads_ == 0; });
    for (auto& [id, slot] : slots_) slot.loaded.key.reset();
  }

  KeyLease acquire(CircuitId id, Work& work, Clock::duration patience) {
    std::unique_lock lock(mutex_);
    Slot& slot = slots_.at(id);
    uint64_t request = ask_for_pass(id);
    ++slot.waiters;
    const absl::Cleanup leaves = [&] {
      if (!lock.owns_lock()) lock.lock();
      --slot.waiters;
    };
    while (true) {
      const Clock::duration waited = Clock::now() - slot.loading_since;
      if (slot.key() && (slot.answered >= request || waited >= patience))
        return KeyLease(slot.loaded.key);
      if (slot.answered >= request) {
        if (slot.loaded.failure) throw Error(*slot.loaded.failure);
        request = ask_for_pass(id);  // the key was retired before we got to it
      }
      const Progress progress = slot.progress;
      lock.unlock();
      if (!progress.task.empty()) work.progress(progress.task, progress.done, progress.total);
      work.checkpoint();
      lock.lock();
      changed_.wait_for(lock, kCheckpointInterval, [&] { return slot.answered >= request; });
    }
  }

  std::shared_ptr<OpenKey> close(CircuitId id) {
    const std::scoped_lock lock(mutex_);
    Slot& slot = slots_.at(id);
    std::shared_ptr<OpenKey> key = slot.key();
    if (slot.waiters > 0 || (key && key->users > 0)) {
      fail(Fault::kResource, "the key for ", id.name(), " is in use");
    }
    if (key) key->retired = true;
    return key;
  }

  // Changes the verdicts, retires every key that they now speak against, and looks at the files.
  void rule(OpenKey& key, const std::function<void(Verdicts&)>& change) {
    const std::scoped_lock lock(mutex_);
    Slot& slot = slots_.at(key.id);
    change(slot.verdicts);
    ++slot.rulings;
    key.retired = true;
    if (const auto& open = slot.key();
        open && (open->params_file == slot.verdicts.condemned ||
                 (open->key.is_derived() && open->derived_file == slot.verdicts.distrusted))) {
      open->retired = true;
    }
    ask_for_pass(key.id);
  }

  void use_derived(bool use) {
    const std::scoped_lock lock(mutex_);
    if (std::exchange(use_derived_, use) == use) return;
    for (auto& [id, slot] : slots_) {
      ++slot.rulings;
      const auto& key = slot.key();
      if (key && (key->key.is_derived() || slot.loaded.entry.has_derived)) key->retired = true;
    }
  }

  Known known(CircuitId id) {
    const std::scoped_lock lock(mutex_);
    Slot& slot = slots_.at(id);
    return {slot.loaded.entry, slot.key(), slot.version};
  }

  [[nodiscard]] Clock::duration patience() const { return settings_.patience; }

 private:
  class LoaderWork : public Work {
   public:
    LoaderWork(Shared& store, Slot& slot) : store_(store), slot_(slot) {}
    void checkpoint() override {
      if (store_.stopping_) fail(Fault::kCancelled, "the key store is closing");
    }
    void progress(std::string_view task, uint64_t done, uint64_t total) override {
      const std::scoped_lock lock(store_.mutex_);
      slot_.progress = {std::string(task), done, total};
    }

   private:
    Shared& store_;
    Slot& slot_;
  };

  // With the lock held.
  void spawn(std::function<void()> body) {
    std::thread([self = shared_from_this(), body = std::move(body)] {
      body();
      const std::scoped_lock lock(self->mutex_);
      --self->threads_;
      self->changed_.notify_all();
    }).detach();
    ++threads_;
  }

  // With the lock held. Returns the request's number.
  uint64_t ask_for_pass(CircuitId id) {
    Slot& slot = slots_.at(id);
    if (slot.is_loading()) return ++slot.asked;
    try {
      spawn([this, id] { load(id); });
    } catch (const std::system_error& error) {
      slot.loaded.failure =
          Error(Fault::kResource, concat("cannot start a thread to open the key: ", error.what()));
      return slot.answered;
    }
    slot.loading_since = Clock::now();
    return ++slot.asked;
  }

  void load(CircuitId id) {
    std::unique_lock lock(mutex_);
    Slot& slot = slots_.at(id);
    while (slot.is_loading() && !stopping_) {
      const uint64_t request = slot.asked;
      const uint64_t rulings = slot.rulings;
      slot.key();
      const LoadOrder order{id, slot.loaded, slot.verdicts, use_derived_, slot.waiters > 0};
      slot.loading_since = Clock::now();
      lock.unlock();
      Loaded loaded = run_pass(order, slot);
      lock.lock();
      slot.progress = {};
      if (slot.rulings != rulings || stopping_) continue;
      report(slot, loaded);
      if (slot.loaded.key && slot.loaded.key != loaded.key) slot.loaded.key->retired = true;
      if (slot.loaded.listing != loaded.listing) ++slot.version;
      slot.loaded = std::move(loaded);
      slot.answered = request;
      changed_.notify_all();
    }
  }

  Loaded run_pass(const LoadOrder& order, Slot& slot) {
    Loaded failed = order.before;
    try {
      LoaderWork work(*this, slot);
      return load_key(settings_.folder, catalog_, order, work);
    } catch (const Error& error) {
      failed.failure = error;
    } catch (const std::exception& error) {
      failed.failure = Error(Fault::kResource, concat("cannot open the key: ", error.what()));
    }
    return failed;
  }

  // Logs what a pass has changed.
  void report(Slot& slot, const Loaded& now) const {
    const KeyEntry& entry = now.entry;
    const std::string name = entry.id.name();
    if (now.failure && entry.state != slot.loaded.entry.state) {
      log_warn(now.key
                   ? "a key's file cannot be used any more; proofs go on with the key that is open"
                   : "a key cannot be used",
               {{"circuit", name}, {"state", state_name(entry.state)}, {"reason", entry.problem}});
    }
    if (!now.key || now.key == slot.loaded.key) return;
    log_info("key opened", {{"circuit", name}, {"derived", now.key->key.is_derived()}});
    if (!use_derived_ || entry.has_derived || std::exchange(slot.told_of_no_derived, true)) return;
    if (std::ranges::count(settings_.worth_deriving, entry.id) == 0) return;
    log_warn(concat("there is no derived key, so proofs take the slower plain key; add \"", name,
                    "\" to srs.derive, and the daemon makes one between jobs"));
  }

  void scan() {
    std::unique_lock lock(mutex_);
    while (!stopping_) {
      for (auto& [id, slot] : slots_) {
        lock.unlock();
        const KeyListing listing = list_key(key_files(settings_.folder, id, catalog_));
        lock.lock();
        if (stopping_) return;
        const bool never_there =
            !slot.loaded.listing && listing.params.is_missing() && listing.download.empty();
        const bool may_have_healed = slot.loaded.entry.state == KeyState::kUnreadable;
        if (!slot.is_loading() && !never_there &&
            (listing != slot.loaded.listing || may_have_healed))
          ask_for_pass(id);
      }
      has_scanned_ = true;
      changed_.notify_all();
      changed_.wait_for(lock, settings_.scan_interval, [&] { return stopping_.load(); });
    }
  }

  const StoreSettings settings_;
  Catalog catalog_;
  std::map<CircuitId, filecoin::OfficialKey> official_keys_;
  std::deque<std::string> digests_;  // which those point into
  std::atomic<bool> stopping_ = false;
  std::shared_mutex compiling_;

  std::mutex mutex_;  // never held across a call to the file system
  std::condition_variable changed_;
  std::map<CircuitId, Slot> slots_;
  bool use_derived_;
  bool has_scanned_ = false;
  size_t threads_ = 0;
};

KeyStore::KeyStore(StoreSettings settings, Catalog catalog)
    : shared_(std::make_shared<Shared>(std::move(settings), std::move(catalog))) {
  shared_->start();
}

KeyStore::~KeyStore() { shared_->stop(); }

KeyLease KeyStore::acquire(CircuitId id, Work& work) {
  return shared_->acquire(id, work, shared_->patience());
}

KeyLease KeyStore::acquire_newest(CircuitId id, Work& work) {
  return shared_->acquire(id, work, Clock::duration::max());
}

std::shared_ptr<OpenKey> KeyStore::close(CircuitId id) { return shared_->close(id); }

void KeyStore::condemn(OpenKey& key, const std::string& reason) {
  shared_->rule(key, [&](Verdicts& verdicts) {
    verdicts.condemned = key.params_file;
    verdicts.reason = reason;
  });
}

void KeyStore::distrust_derived(OpenKey& key, const std::string& reason) {
  log_warn("proofs take the slower plain key until the derived key is made again",
           {{"circuit", key.id.name()}, {"reason", reason}});
  shared_->rule(key, [&](Verdicts& verdicts) { verdicts.distrusted = key.derived_file; });
}

void KeyStore::blame(OpenKey& key, const Error& error) {
  const std::string message = error.what();
  const auto names = [&](const groth16::ProvingKey& part) {
    return error.file() == part.queries[groth16::kH].file->path();
  };
  if (key.key.is_derived() && names(key.key) && error.cause() != Cause::kSystemCall) {
    distrust_derived(key, message);
  } else if (names(key.plain) && error.cause() != Cause::kSystemCall) {
    condemn(key, message);
  } else {
    key.retired = true;
  }
}

void KeyStore::use_derived(bool use) { shared_->use_derived(use); }

KeyStore::Known KeyStore::known(CircuitId id) const { return shared_->known(id); }

}  // namespace filprove::keys
