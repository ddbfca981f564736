#include "engine/devices/lane.h"

#include <algorithm>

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

groth16::Needs Lane::needs(const OpenKey& key) const { return needs(key.id, *key.key.circuit); }

groth16::Needs Lane::needs(filecoin::CircuitId id, const r1cs::Circuit& circuit) const {
  const std::scoped_lock lock(mutex_);
  auto known = needs_.find(id);
  if (known == needs_.end()) {
    known = needs_.emplace(id, backend_->needs(circuit)).first;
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
                     held.loan->bytes(), held.loaded && held.loaded->is_loading());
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
  auto loan = shares_host_copies() ? KeyLoan::shared(budget_, key.get())
                                   : std::make_shared<KeyLoan>(budget_);
  const std::scoped_lock lock(mutex_);
  return residents_.emplace(residents_.end(), key, std::move(fresh), std::move(loan));
}

void Lane::with_room(const std::shared_ptr<OpenKey>& key,
                     const std::function<void(groth16::LoadedKey&)>& body) {
  const auto mine = resident(key);
  cool_until_it_fits(mine, [&] { body(*mine->loaded); });
}

void Lane::with_room(const std::function<void(groth16::Backend&)>& body) {
  cool_until_it_fits(residents_.end(), [&] { body(*backend_); });
}

// `mine` is the key that `body` works on, or the end.
void Lane::cool_until_it_fits(Residents::iterator mine, const std::function<void()>& body) {
  const bool has_key = mine != residents_.end();
  std::vector<Residents::iterator> victims = idle_others(has_key ? mine->key.get() : nullptr, {});
  if (has_key) victims.push_back(mine);
  for (auto next = victims.begin();;) {
    try {
      body();
      return;
    } catch (const Error& error) {
      if (error.fault() != Fault::kResource) throw;
      bool freed = false;
      for (; !freed && next != victims.end(); ++next) {
        freed = (*next == mine || (*next)->key->users == 0) && cool(**next);
      }
      if (!freed) throw;
    }
  }
}

// Whether that freed anything.
bool Lane::cool(const Resident& resident) {
  const uint64_t before = info().used_bytes;
  if (resident.loaded->footprint().device_bytes > 0) {
    log_info("key evicted", {{"circuit", resident.key->id.name()}, {"from", name_}});
  }
  resident.loaded->cool();
  return info().used_bytes < before;
}

std::vector<Lane::Residents::iterator> Lane::idle_others(const OpenKey* key, Duration min_idle) {
  std::multimap<Clock::time_point, Residents::iterator> by_last_use;
  for (auto other = residents_.begin(); other != residents_.end(); ++other) {
    const OpenKey& held = *other->key;
    if (&held != key && held.users == 0 && (held.retired || held.idle() >= min_idle)) {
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
    with_room(key, [&](groth16::LoadedKey& loaded) { loaded.fill_device(work); });
  }
  fill_host(mine, how, work);
}

void Lane::clear_device_for(const Resident& resident, Duration min_idle) {
  uint64_t wanted = needs(*resident.key).ideal.device_bytes;
  for (const Resident& other : residents_) {
    if (&other != &resident) wanted += other.loaded->footprint().device_bytes;
  }
  for (const auto& other : idle_others(resident.key.get(), min_idle)) {
    if (wanted <= info().limit_bytes) return;
    wanted -= other->loaded->footprint().device_bytes;
    cool(*other);
  }
}

void Lane::fill_host(Resident& resident, const Warming& how, Work& work) {
  KeyLoan& loan = *resident.loan;
  std::unique_lock change = loan.begin_change();
  if (how.pin || !is_gpu_) {
    for (const auto& other : idle_others(resident.key.get(), how.min_idle)) {
      if (loan.raise_to(resident.loaded->host_bytes_wanted())) break;
      if (other->loan->bytes() == 0) continue;
      change.unlock();  // no thread holds two
      shrink(*other->key, UINT64_MAX, work);
      change.lock();
    }
    loan.raise_to(resident.loaded->host_bytes_wanted());
  }
  resize_host(resident, loan.bytes(), work);
}

void Lane::resize_host(Resident& resident, uint64_t bytes, Work& work) {
  try {
    resident.loan->lower_to(resident.loaded->fill_host(bytes, work));
  } catch (...) {
    resident.loan->lower_to(resident.loaded->footprint().host_bytes);
    throw;
  }
}

void Lane::shrink(const OpenKey& key, uint64_t bytes, Work& work) {
  const auto held = std::ranges::find(residents_, &key, [](auto& r) { return r.key.get(); });
  if (held == residents_.end()) return;
  const bool idle = key.users == 0;
  if (idle) log_info("key evicted", {{"circuit", key.id.name()}, {"from", kHost}});
  {
    const std::unique_lock change = held->loan->begin_change();
    const uint64_t loan = held->loan->bytes();
    resize_host(*held, idle ? 0 : loan - std::min(loan, bytes), work);
  }
  // What is on a card costs the host nothing.
  if (idle && held->loaded->footprint().device_bytes == 0) drop(held);
}

void Lane::drop(Residents::iterator resident) {
  // Freeing tens of gigabytes takes seconds, so not under the lock.
  std::unique_lock lock(mutex_);
  std::unique_ptr<groth16::LoadedKey> loaded = std::move(resident->loaded);
  lock.unlock();
  loaded.reset();
  lock.lock();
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

// Nothing for a circuit that the limit has no room for.
uint64_t Lane::bytes_of(const Reserve& reserve) const {
  const uint64_t least = needs(reserve.id, *reserve.circuit).least.device_bytes;
  return least <= info().limit_bytes ? least : 0;
}

void Lane::reserve_for(const Reserve& reserve) {
  const uint64_t bytes = bytes_of(reserve);
  // The driver's rounding is not worth another allocation.
  if (info().used_bytes < bytes - (bytes / 256)) backend_->release_scratch(bytes);
}

void Lane::release_device(const std::optional<Reserve>& reserve) {
  for (const Resident& held : residents_) held.loaded->cool();
  backend_->release_scratch(reserve ? bytes_of(*reserve) : 0);
}

groth16::Footprint footprint_on(std::span<Lane* const> lanes, const OpenKey& key) {
  groth16::Footprint total;
  uint64_t shared_bytes = 0;
  for (const Lane* lane : lanes) {
    const groth16::Footprint held = lane->footprint(key);
    total.device_bytes += held.device_bytes;
    if (lane->shares_host_copies()) {
      shared_bytes = std::max(shared_bytes, held.host_bytes);
    } else {
      total.host_bytes += held.host_bytes;
    }
  }
  total.host_bytes += shared_bytes;
  return total;
}

}  // namespace filprove::engine
