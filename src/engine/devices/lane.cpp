#include "engine/lane.h"

#include <algorithm>

#include "base/bytes.h"
#include "base/log.h"

namespace filprove::engine {
namespace {

std::string lane_name(const groth16::DeviceInfo& info, bool urgent) {
  return (info.is_gpu ? concat("gpu", info.ordinal) : "cpu") + (urgent ? "-urgent" : "");
}

}  // namespace

Lane::Lane(std::unique_ptr<groth16::Backend> backend, size_t device, bool urgent,
           MemoryBudget& budget)
    : backend_(std::move(backend)),
      device_(device),
      urgent_(urgent),
      is_gpu_(backend_->info().is_gpu),
      name_(lane_name(backend_->info(), urgent)),
      budget_(budget) {}

groth16::Needs Lane::needs(const OpenKey& key) const {
  const std::scoped_lock lock(mutex_);
  auto known = needs_.find(key.id);
  if (known == needs_.end()) {
    known = needs_.emplace(key.id, backend_->needs(*key.key.circuit)).first;
  }
  return known->second;
}

void Lane::tune(const groth16::Tuning& tuning) {
  const std::scoped_lock lock(mutex_);
  backend_->tune(tuning);
  needs_.clear();
}

std::vector<Lane::Holding> Lane::holdings() const {
  const std::scoped_lock lock(mutex_);
  std::vector<Holding> all;
  for (const Resident& held : residents_) {
    all.emplace_back(held.key, held.loaded ? held.loaded->footprint() : groth16::Footprint(),
                     held.loan);
  }
  return all;
}

groth16::Footprint Lane::footprint(const OpenKey& key) const {
  for (const Holding& held : holdings()) {
    if (held.key.get() == &key) return held.footprint;
  }
  return {};
}

Lane::Residents::iterator Lane::resident(const std::shared_ptr<OpenKey>& key) {
  const auto found = std::ranges::find(residents_, key, &Resident::key);
  if (found != residents_.end()) return found;
  drop_stale();
  auto fresh = backend_->load({key, &key->key});
  const std::scoped_lock lock(mutex_);
  return residents_.emplace(residents_.end(), key, std::move(fresh));
}

groth16::LoadedKey& Lane::loaded(const std::shared_ptr<OpenKey>& key) {
  return *resident(key)->loaded;
}

std::vector<Lane::Residents::iterator> Lane::idle_others(const OpenKey& key, Duration min_idle) {
  std::multimap<Clock::time_point, Residents::iterator> by_last_use;
  for (auto other = residents_.begin(); other != residents_.end(); ++other) {
    const OpenKey& held = *other->key;
    if (&held != &key && held.users == 0 && (held.retired || held.idle() >= min_idle)) {
      by_last_use.emplace(held.last_used, other);
    }
  }
  std::vector<Residents::iterator> idle;
  for (const auto& [when, other] : by_last_use) idle.push_back(other);
  return idle;
}

void Lane::warm(const std::shared_ptr<OpenKey>& key, const Warming& how, Work& work) {
  Resident& mine = *resident(key);
  if (is_gpu_) {
    // The device first: only then is it known what the host must hold.
    clear_device_for(mine, how.min_idle);
    fill(mine, mine.loan, work);
  }
  const groth16::Footprint has = mine.loaded->footprint();
  const uint64_t bytes = key->key.bytes();
  const uint64_t missing = bytes - std::min(bytes, has.device_bytes + has.host_bytes);
  if (is_gpu_ && (missing == 0 || !how.pin)) return;
  // A little more, since back ends allocate in whole chunks. fill() repays what is left over.
  if (missing > 0) borrow(mine, missing + std::min(bytes / 8, kGiB), how.min_idle);
  fill(mine, mine.loan, work);
}

void Lane::clear_device_for(const Resident& resident, Duration min_idle) {
  uint64_t wanted = needs(*resident.key).ideal.device_bytes;
  for (const Resident& other : residents_) {
    if (&other != &resident) wanted += other.loaded->footprint().device_bytes;
  }
  for (const auto& other : idle_others(*resident.key, min_idle)) {
    const uint64_t held = other->loaded->footprint().device_bytes;
    if (wanted <= info().limit_bytes || held == 0) continue;
    log_info("key evicted", {{"circuit", other->key->id.name()}, {"from", name_}});
    other->loaded->cool();
    wanted -= held;
  }
}

void Lane::borrow(Resident& resident, uint64_t wanted, Duration min_idle) {
  const auto ask = [&] {
    // Under the lock, or a job that is short of memory could miss the loan and give up.
    const std::scoped_lock lock(mutex_);
    const uint64_t loan = budget_.lend(wanted);
    resident.loan += loan;
    wanted -= loan;
  };
  ask();
  for (const auto& other : idle_others(*resident.key, min_idle)) {
    if (wanted == 0 || other->loan == 0) continue;
    log_info("key evicted", {{"circuit", other->key->id.name()}, {"from", kHost}});
    drop(other);
    ask();
  }
}

void Lane::fill(Resident& resident, uint64_t host_bytes, Work& work) {
  const auto settle = [&] {
    const uint64_t held = std::min(resident.loan, resident.loaded->footprint().host_bytes);
    const std::scoped_lock lock(mutex_);
    budget_.repay(resident.loan - held);
    resident.loan = held;
  };
  try {
    resident.loaded->warm(host_bytes, work);
  } catch (...) {
    settle();
    throw;
  }
  settle();
}

void Lane::shrink(const OpenKey& key, uint64_t bytes, Work& work) {
  const auto held = std::ranges::find(residents_, &key, [](auto& r) { return r.key.get(); });
  if (held == residents_.end()) return;
  if (key.users == 0) {
    log_info("key evicted", {{"circuit", key.id.name()}, {"from", kHost}});
    drop(held);
  } else {
    fill(*held, held->loan - std::min(held->loan, bytes), work);
  }
}

void Lane::drop(Residents::iterator resident) {
  // Freeing tens of gigabytes takes seconds, so not under the lock.
  std::unique_lock lock(mutex_);
  std::unique_ptr<groth16::LoadedKey> loaded = std::move(resident->loaded);
  lock.unlock();
  loaded.reset();
  lock.lock();
  budget_.repay(resident->loan);
  residents_.erase(resident);
}

void Lane::drop_stale() {
  for (auto next = residents_.begin(); next != residents_.end();) {
    const auto held = next++;
    if (held->key->is_stale()) drop(held);
  }
}

void Lane::drop_all() {
  while (!residents_.empty()) drop(residents_.begin());
}

void Lane::release_device() {
  for (const Resident& held : residents_) held.loaded->cool();
  backend_->release_scratch();
}

}  // namespace filprove::engine
