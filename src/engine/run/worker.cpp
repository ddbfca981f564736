#include "engine/run/worker.h"

#include <algorithm>

namespace filprove::engine {
namespace {

std::string name_of(const groth16::DeviceInfo& info, bool is_urgent) {
  return (info.is_gpu ? concat("gpu", info.ordinal) : "cpu") + (is_urgent ? "-urgent" : "");
}

// A span of what the key gained while this lives, unless that was nothing and took no time.
class LoadSpan {
 public:
  LoadSpan(const Worker& worker, core::KeyId key, Work& work)
      : worker_(worker), key_(key), work_(work) {}
  LoadSpan(const LoadSpan&) = delete;
  LoadSpan& operator=(const LoadSpan&) = delete;
  ~LoadSpan() {
    const uint64_t gained = std::max(present(), before_) - before_;
    const Span span{Phase::kKeyLoad, kAllPartitions, start_, Clock::now() - start_, gained};
    if (gained > 0 || span.duration > std::chrono::milliseconds(1)) work_.record(span);
  }

 private:
  [[nodiscard]] uint64_t present() const {
    const groth16::Footprint held = worker_.footprint(key_);
    return held.device_bytes + held.host_bytes;
  }

  const Worker& worker_;
  const core::KeyId key_;
  Work& work_;
  const ProfilerRange range_{Phase::kKeyLoad};
  const Clock::time_point start_ = Clock::now();
  const uint64_t before_ = present();
};

}  // namespace

Worker::Worker(std::unique_ptr<groth16::Backend> backend, bool is_urgent)
    : backend_(std::move(backend)), name_(name_of(backend_->info(), is_urgent)) {}

core::Holdings Worker::holdings() const {
  core::Holdings all{backend_->info().used_bytes};
  const Lock lock(mutex_);
  for (const auto& [id, loaded] : keys_) all.keys[id] = loaded->footprint();
  return all;
}

groth16::Footprint Worker::footprint(core::KeyId key) const {
  const Lock lock(mutex_);
  return keys_.contains(key) ? keys_.at(key)->footprint() : groth16::Footprint();
}

bool Worker::is_loading(core::KeyId key) const {
  const Lock lock(mutex_);
  return keys_.contains(key) && keys_.at(key)->is_loading();
}

groth16::LoadedKey* Worker::find(core::KeyId key) const {
  const Lock lock(mutex_);
  return keys_.contains(key) ? keys_.at(key).get() : nullptr;
}

groth16::LoadedKey& Worker::load(core::KeyId id, const std::shared_ptr<const keys::OpenKey>& key) {
  if (groth16::LoadedKey* const loaded = find(id)) return *loaded;
  std::unique_ptr<groth16::LoadedKey> fresh = backend_->load({key, &key->key});
  const Lock lock(mutex_);
  return *(keys_[id] = std::move(fresh));
}

// The card first: only then is it known what the host must hold.
core::HostBytes Worker::warm(core::KeyId id, const std::shared_ptr<const keys::OpenKey>& key,
                             Work& work) {
  const LoadSpan span(*this, id, work);
  groth16::LoadedKey& loaded = load(id, key);
  if (backend_->info().is_gpu) loaded.fill_device(work);
  return {loaded.host_bytes_wanted()};
}

core::HostBytes Worker::resize(core::KeyId id, uint64_t bytes, Work& work) {
  const LoadSpan span(*this, id, work);
  return {find(id)->fill_host(bytes, work)};
}

void Worker::evict(core::KeyId key) { find(key)->cool(); }

void Worker::drop(core::KeyId key) {
  std::unique_ptr<groth16::LoadedKey> loaded;  // freeing it can take seconds, so not under the lock
  const Lock lock(mutex_);
  loaded = std::move(keys_.extract(key).mapped());
}

void Worker::release(uint64_t keep_bytes) {
  for (const auto& [id, held] : holdings().keys) evict(id);
  backend_->release_scratch(keep_bytes);
}

groth16::Footprint footprint_on(const Workers& workers, core::KeyId key) {
  groth16::Footprint total;
  uint64_t shared_bytes = 0;
  for (const std::shared_ptr<Worker>& worker : workers) {
    const groth16::Footprint held = worker->footprint(key);
    total.device_bytes += held.device_bytes;
    if (worker->backend().info().is_gpu) {
      shared_bytes = std::max(shared_bytes, held.host_bytes);
    } else {
      total.host_bytes += held.host_bytes;
    }
  }
  total.host_bytes += shared_bytes;
  return total;
}

}  // namespace filprove::engine
