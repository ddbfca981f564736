// One back end, and which keys it keeps where.
#pragma once

#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "engine/key_store.h"
#include "engine/memory_budget.h"
#include "groth16/backend.h"

namespace filprove::engine {

class Lane {
 public:
  struct Holding {
    std::shared_ptr<OpenKey> key;
    groth16::Footprint footprint;
    uint64_t loan = 0;  // from the memory budget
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
  [[nodiscard]] groth16::DeviceInfo info() const { return backend_->info(); }
  [[nodiscard]] groth16::Needs needs(const OpenKey& key) const;
  [[nodiscard]] std::vector<Holding> holdings() const;
  [[nodiscard]] groth16::Footprint footprint(const OpenKey& key) const;

  // The rest is for the lane's own worker.
  groth16::LoadedKey& loaded(const std::shared_ptr<OpenKey>& key);
  // Makes room at the cost of the keys idle for longest, and brings in what then fits.
  void warm(const std::shared_ptr<OpenKey>& key, const Warming& how, Work& work);
  // Gives back at least `bytes` of the key's host memory, or all that it has.
  void shrink(const OpenKey& key, uint64_t bytes, Work& work);
  void drop_stale();
  void drop_all();
  void release_device();
  void tune(const groth16::Tuning& tuning);

 private:
  struct Resident {
    std::shared_ptr<OpenKey> key;
    std::unique_ptr<groth16::LoadedKey> loaded;  // null while it is being dropped
    uint64_t loan = 0;
  };
  using Residents = std::list<Resident>;

  Residents::iterator resident(const std::shared_ptr<OpenKey>& key);
  std::vector<Residents::iterator> idle_others(const OpenKey& key, Duration min_idle);
  void clear_device_for(const Resident& resident, Duration min_idle);
  void borrow(Resident& resident, uint64_t wanted, Duration min_idle);
  void fill(Resident& resident, uint64_t host_bytes, Work& work);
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

}  // namespace filprove::engine
