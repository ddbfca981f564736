// One back end, and which keys it keeps where.
#pragma once

#include <functional>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>

#include "engine/jobs/job.h"
#include "engine/memory/key_loan.h"
#include "groth16/backend.h"
#include "keys/open_key.h"

namespace filprove::engine {

using keys::KeyLease;
using keys::OpenKey;

class Lane {
 public:
  struct Holding {
    std::shared_ptr<OpenKey> key;
    groth16::Footprint footprint;
    uint64_t loan = 0;  // from the memory budget
    bool is_loading = false;
  };
  // The circuit whose least memory the card keeps.
  struct Reserve {
    filecoin::CircuitId id;
    std::shared_ptr<const r1cs::Circuit> circuit;
  };
  struct Warming {
    Duration min_idle{};  // of the keys that it may push out
    bool pin = true;      // whether what a GPU cannot hold goes into host memory
  };

  Lane(std::unique_ptr<groth16::Backend> backend, size_t device, bool urgent, MemoryBudget& budget);

  // Safe at any moment.
  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] size_t device() const { return device_; }
  [[nodiscard]] bool is_urgent() const { return urgent_; }
  [[nodiscard]] bool is_gpu() const { return is_gpu_; }
  // Whether its keys' host memory, and so its loans, are also those of other such lanes.
  [[nodiscard]] bool shares_host_copies() const { return is_gpu_ && !urgent_; }
  [[nodiscard]] groth16::DeviceInfo info() const { return backend_->info(); }
  [[nodiscard]] groth16::Needs needs(const OpenKey& key) const;
  [[nodiscard]] std::vector<Holding> holdings() const;
  [[nodiscard]] groth16::Footprint footprint(const OpenKey& key) const;

  // The rest is for the lane's own worker.
  //
  // Runs `body` on the loaded key. Each time that it throws kResource, another idle key leaves the
  // card, the one idle for longest first, and at last the key's own points do. Keys that other jobs
  // use stay.
  void with_room(const std::shared_ptr<OpenKey>& key,
                 const std::function<void(groth16::LoadedKey&)>& body);
  // The same for work on the back end that needs no loaded key.
  void with_room(const std::function<void(groth16::Backend&)>& body);
  // Makes room at the cost of the keys idle for longest, and brings in what then fits. A GPU's
  // host copy goes on filling after the call.
  void warm(const std::shared_ptr<OpenKey>& key, const Warming& how, Work& work);
  // Gives back at least `bytes` of the key's host memory, or all that it has.
  void shrink(const OpenKey& key, uint64_t bytes, Work& work);
  void drop_stale();
  void drop_all();
  // Gives back the card's memory, but for the reserve, if there is one.
  void release_device(const std::optional<Reserve>& reserve = {});
  // Takes that much, if it holds less and the card has room.
  void reserve_for(const Reserve& reserve);
  void tune(const groth16::Tuning& tuning);

 private:
  struct Resident {
    std::shared_ptr<OpenKey> key;
    std::unique_ptr<groth16::LoadedKey> loaded;  // null while it is being dropped
    std::shared_ptr<KeyLoan> loan;
  };
  using Residents = std::list<Resident>;

  Residents::iterator resident(const std::shared_ptr<OpenKey>& key);
  std::vector<Residents::iterator> idle_others(const OpenKey* key, Duration min_idle);
  void cool_until_it_fits(Residents::iterator mine, const std::function<void()>& body);
  void clear_device_for(const Resident& resident, Duration min_idle);
  [[nodiscard]] groth16::Needs needs(filecoin::CircuitId id, const r1cs::Circuit& circuit) const;
  [[nodiscard]] uint64_t bytes_of(const Reserve& reserve) const;
  bool cool(const Resident& resident);
  void fill_host(Resident& resident, const Warming& how, Work& work);
  // Needs the loan's change to have begun.
  static void resize_host(Resident& resident, uint64_t bytes, Work& work);
  void drop(Residents::iterator resident);

  const std::unique_ptr<groth16::Backend> backend_;
  const size_t device_;
  const bool urgent_;
  const bool is_gpu_;
  const std::string name_;
  MemoryBudget& budget_;

  // Only the worker writes the residents, so it locks only to write.
  mutable std::mutex mutex_;
  Residents residents_;
  mutable std::map<filecoin::CircuitId, groth16::Needs> needs_;
};

// Of the key on all of these lanes, with a host copy that they share counted once.
groth16::Footprint footprint_on(std::span<Lane* const> lanes, const OpenKey& key);

}  // namespace filprove::engine
