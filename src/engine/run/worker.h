// One back end, and the keys that it has loaded. The core gives it one task at a time.
#pragma once

#include <map>

#include "base/mutex.h"
#include "engine/core/messages.h"

namespace filprove::engine {

class Worker {
 public:
  Worker(std::unique_ptr<groth16::Backend> backend, bool is_urgent);

  // Safe at any moment.
  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] groth16::Backend& backend() const { return *backend_; }
  [[nodiscard]] core::Holdings holdings() const;
  [[nodiscard]] groth16::Footprint footprint(core::KeyId key) const;
  [[nodiscard]] bool is_loading(core::KeyId key) const;

  // The rest is for its task.
  groth16::LoadedKey& load(core::KeyId id, const std::shared_ptr<const keys::OpenKey>& key);
  // These record the time and the bytes as a span.
  core::HostBytes warm(core::KeyId id, const std::shared_ptr<const keys::OpenKey>& key, Work& work);
  core::HostBytes resize(core::KeyId id, uint64_t bytes, Work& work);
  void evict(core::KeyId key);
  void drop(core::KeyId key);
  // Gives back the card's memory, but for so much scratch.
  void release(uint64_t keep_bytes);

 private:
  [[nodiscard]] groth16::LoadedKey* find(core::KeyId key) const;

  const std::unique_ptr<groth16::Backend> backend_;
  const std::string name_;
  mutable Mutex mutex_;  // against those who look while its task changes the map
  std::map<core::KeyId, std::unique_ptr<groth16::LoadedKey>> keys_ GUARDED_BY(mutex_);
};

using Workers = std::vector<std::shared_ptr<Worker>>;

// Of the key on all of these, with the host copy that GPUs share counted once.
groth16::Footprint footprint_on(const Workers& workers, core::KeyId key);

}  // namespace filprove::engine
