#include "keys/deriver.h"

#include <condition_variable>
#include <mutex>
#include <thread>

#include "base/bytes.h"
#include "base/cause.h"
#include "base/log.h"
#include "groth16/derived_key.h"
#include "keys/partial_files.h"
#include "keys/state.h"

namespace filprove::keys {
namespace {

using filecoin::CircuitId;

// Enough to write the last piece. A thread that takes longer is stuck, and is left behind.
constexpr std::chrono::seconds kWaitForThread{3};

}  // namespace

bool deriving_pays(CircuitId id) {
  return !filecoin::names_of(id.kind).is_post && id.sector_bytes >= 32 * kGiB;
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

class Deriver::Shared {
 public:
  Shared(Settings settings, Catalog catalog, Run run)
      : settings_(std::move(settings)), catalog_(std::move(catalog)), run_(std::move(run)) {
    for (const CircuitId id : settings_.circuits) slots_.push_back({.status = {id}});
  }

  void serve() {
    const std::stop_token stop = stop_.get_token();
    while (!stop.stop_requested()) {
      for (Slot& slot : slots_) tend(slot);
      std::unique_lock lock(mutex_);
      changed_.wait_for(lock, stop, settings_.scan_interval, [] { return false; });
    }
    const std::scoped_lock lock(mutex_);
    has_ended_ = true;
    changed_.notify_all();
  }

  void request_stop() { stop_.request_stop(); }

  void stop() {
    request_stop();
    {
      const std::scoped_lock not_running(running_);
      run_ = nullptr;
    }
    std::unique_lock lock(mutex_);
    changed_.wait_for(lock, kWaitForThread, [&] { return has_ended_; });
  }

  std::vector<DerivationStatus> status() {
    const std::scoped_lock lock(mutex_);
    std::vector<DerivationStatus> all;
    for (const Slot& slot : slots_) all.push_back(slot.status);
    return all;
  }

 private:
  struct Slot {
    DerivationStatus status;  // the thread writes it under the lock
    std::optional<KeyListing> seen;
    Clock::time_point next_try = Clock::time_point::max();  // even if the files stay as seen
  };

  class SlotWork : public Work {
   public:
    SlotWork(Shared& deriver, Slot& slot) : deriver_(deriver), slot_(slot) {}
    void checkpoint() override {
      if (deriver_.stop_.stop_requested()) fail(Fault::kCancelled, "deriving has stopped");
    }
    void progress(std::string_view task, uint64_t done, uint64_t total) override {
      if (task != groth16::kDerivingTask) return;
      const std::scoped_lock lock(deriver_.mutex_);
      slot_.status.state = DerivationStatus::kDeriving;
      slot_.status.problem.clear();
      slot_.status.percent = 100.0 * static_cast<double>(done) / static_cast<double>(total);
    }

   private:
    Shared& deriver_;
    Slot& slot_;
  };

  void tend(Slot& slot) {
    const CircuitId id = slot.status.circuit;
    try {
      SlotWork work(*this, slot);
      work.checkpoint();
      const KeyListing listing = list_key(key_files(settings_.folder, id, catalog_));
      if (std::exchange(slot.seen, listing) == listing && Clock::now() < slot.next_try) return;
      slot.next_try = Clock::time_point::max();
      const Inspection found = inspect_key(settings_.folder, id, catalog_);
      if (!found.plain || !is_usable(found.entry.state)) {
        set(slot, DerivationStatus::kWaiting,
            found.entry.problem.empty() ? "there is no " + found.entry.files.params.string()
                                        : found.entry.problem);
        return;
      }
      if (!is_intact(found, work)) derive(slot, found, work);
      remove_checkpoint(found.entry.files.derived);
      set(slot, DerivationStatus::kDone, "");
    } catch (const std::exception& error) {
      if (stop_.stop_requested()) return;
      // A corrupt key stays corrupt until its file changes.
      const auto* ours = dynamic_cast<const Error*>(&error);
      if (ours == nullptr || ours->fault() != Fault::kKey || ours->cause() == Cause::kSystemCall) {
        slot.next_try = Clock::now() + settings_.retry_interval;
      }
      if (slot.status.problem != error.what()) {
        log_warn("a key could not be derived", {{"circuit", id.name()}, {"reason", error.what()}});
      }
      set(slot, DerivationStatus::kFailed, error.what());
    }
  }

  static bool is_intact(const Inspection& found, Work& work) {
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

  void derive(Slot& slot, const Inspection& found, Work& work) {
    const CircuitId id = slot.status.circuit;
    const std::filesystem::path& path = found.entry.files.derived;
    const Clock::time_point start = Clock::now();
    bool has_begun = false;
    const auto run = [&](const groth16::ProgramCall& call) {
      if (!std::exchange(has_begun, true)) {
        log_info("deriving a key between jobs", {{"circuit", id.name()}, {"file", path.string()}});
      }
      const std::scoped_lock lock(running_);
      work.checkpoint();
      run_(id, call, stop_.get_token());
    };
    derive_into(settings_.folder, *found.plain, path, run, work);
    slot.seen->derived = list_file(path);
    log_info("key derived",
             {{"circuit", id.name()}, {"took", format_duration(Clock::now() - start)}});
  }

  void set(Slot& slot, DerivationStatus::State state, std::string problem) {
    const std::scoped_lock lock(mutex_);
    slot.status.state = state;
    slot.status.problem = std::move(problem);
    if (state != DerivationStatus::kFailed) {
      slot.status.percent = state == DerivationStatus::kDone ? 100 : 0;
    }
  }

  const Settings settings_;
  const Catalog catalog_;
  std::stop_source stop_;
  std::mutex running_;  // held while run_ runs
  Run run_;

  std::mutex mutex_;  // never held across a call to the file system
  std::condition_variable_any changed_;
  std::vector<Slot> slots_;
  bool has_ended_ = false;
};

Deriver::Deriver(Settings settings, Catalog catalog, Run run)
    : shared_(std::make_shared<Shared>(std::move(settings), std::move(catalog), std::move(run))) {
  std::thread([shared = shared_] { shared->serve(); }).detach();
}

Deriver::~Deriver() { shared_->stop(); }

void Deriver::request_stop() { shared_->request_stop(); }

std::vector<DerivationStatus> Deriver::status() const { return shared_->status(); }

}  // namespace filprove::keys
