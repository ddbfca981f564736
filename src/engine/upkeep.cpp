#include "engine/upkeep.h"

#include <absl/strings/str_join.h>

#include <algorithm>
#include <map>

#include "base/bytes.h"
#include "base/log.h"
#include "base/pause.h"
#include "engine/devices/placement.h"

namespace filprove::engine {
namespace {

using filecoin::CircuitId;

// A quarter of the shortest time that is set, and at most a second.
Duration tick_of(const Settings& settings) {
  Duration tick = std::chrono::seconds(1);
  for (const Duration time :
       {settings.stall_timeout, settings.idle_release, settings.result_lifetime}) {
    if (time > Duration()) tick = std::min(tick, time / 4);
  }
  return std::max(tick, Duration(5));
}

// That of the largest WindowPoSt with a key, if the settings reserve memory for it. The first call
// compiles the circuit, so it is for a lane's worker.
std::optional<Lane::Reserve> reserved_circuit(const Services& services) {
  std::optional<CircuitId> largest;
  for (const CircuitId id : filecoin::all_circuits()) {
    if (!services.settings.reserve_for_post || claim_of(id.kind) != kPost) continue;
    const keys::KeyStore::Known known = services.keys.known(id);
    if (!known.open && !is_usable(known.entry.state)) continue;
    if (!largest || id.sector_bytes > largest->sector_bytes) largest = id;
  }
  if (!largest) return std::nullopt;
  return Lane::Reserve{*largest, services.catalog.keys.compiled_circuit(*largest)};
}

void release_idle_devices(Services& services) {
  const auto release = [&services](Lane& lane, Work& /*work*/) {
    lane.release_device(reserved_circuit(services));
    log_info("idle device memory released", {{"device", lane.name()}});
  };
  for (Lane* idle : services.dispatcher.take_idle(services.settings.idle_release)) {
    if (!idle->is_gpu() || idle->is_urgent()) continue;
    Dispatcher::Pending(services.dispatcher, chore(*idle, release)).detach();
  }
}

// For the start, and for a card that had no room before. `under_way` keeps chores from piling up.
void renew_reserves(Services& services, std::weak_ptr<int>& under_way) {
  if (!under_way.expired()) return;
  const auto token = std::make_shared<int>();
  under_way = token;
  const auto reserve = [&services, token](Lane& lane, Work& /*work*/) {
    if (const auto circuit = reserved_circuit(services)) lane.reserve_for(*circuit);
  };
  for (Lane* lane : services.dispatcher.lanes()) {
    if (!lane->is_gpu() || lane->is_urgent()) continue;
    Dispatcher::Pending(services.dispatcher, chore(*lane, reserve)).detach();
  }
}

void drop_stale_keys(Services& services) {
  for (Lane* holder : services.dispatcher.lanes()) {
    if (std::ranges::none_of(holder->holdings(), [](auto& held) { return held.key->is_stale(); })) {
      continue;
    }
    Dispatcher::Pending(services.dispatcher,
                        chore(*holder, [](Lane& lane, Work& /*work*/) { lane.drop_stale(); }))
        .detach();
  }
}

class StoppableWork : public Work {
 public:
  explicit StoppableWork(std::stop_token stop) : stop_(std::move(stop)) {}
  void checkpoint() override {
    if (stop_.stop_requested()) fail(Fault::kCancelled, "the engine is stopping");
  }

 private:
  std::stop_token stop_;
};

std::vector<CircuitId> keys_to_preload(const Settings& settings, std::span<const CircuitId> found) {
  std::vector<CircuitId> wanted;
  if (const std::optional<CircuitId> urgent = urgent_key(found)) wanted = {*urgent};
  for (const CircuitId id : settings.preload) {
    if (std::ranges::find(found, id) != found.end()) wanted.push_back(id);
  }
  return wanted;
}

std::vector<CircuitId> usable_keys(const keys::KeyStore& store) {
  std::vector<CircuitId> found;
  for (const CircuitId id : filecoin::all_circuits()) {
    if (is_usable(store.known(id).entry.state)) found.push_back(id);
  }
  return found;
}

void report_keys(const Services& services, std::span<const CircuitId> found) {
  const std::string folder = services.settings.keys.path.string();
  std::vector<std::string> names;
  for (const CircuitId id : found) names.push_back(id.name());
  if (found.empty()) {
    const auto is_open = [&](CircuitId id) { return services.keys.known(id).open != nullptr; };
    log_warn(std::ranges::any_of(filecoin::all_circuits(), is_open)
                 ? "no keys found; only those that are open can prove"
                 : "no keys found; jobs fail until they arrive",
             {{"folder", folder}});
  } else {
    log_info("keys found", {{"folder", folder}, {"circuits", absl::StrJoin(names, " ")}});
  }
}

}  // namespace

std::optional<CircuitId> urgent_key(std::span<const CircuitId> found) {
  const auto merit = [](CircuitId id) {
    return std::pair(id.sector_bytes == 32 * kGiB, id.sector_bytes);
  };
  std::optional<CircuitId> best;
  for (const CircuitId id : found) {
    if (claim_of(id.kind) == kUrgent && (!best || merit(id) > merit(*best))) best = id;
  }
  return best;
}

std::jthread start_card_watch(Services& services, std::function<void(CircuitId, Work&)> preload) {
  return std::jthread([&services, preload = std::move(preload)](const std::stop_token& stop) {
    StoppableWork work(stop);
    while (!services.late_cards.empty() && pause_for(5 * tick_of(services.settings), stop)) {
      try {
        const std::optional<CircuitId> urgent = urgent_key(usable_keys(services.keys));
        if (services.open_late_cards() && urgent) preload(*urgent, work);
      } catch (const std::exception& error) {
        if (stop.stop_requested()) return;
        log_warn("a key could not be preloaded", {{"reason", error.what()}});
      }
    }
  });
}

std::jthread start_housekeeping(Services& services) {
  return std::jthread([&services](const std::stop_token& stop) {
    const Settings& settings = services.settings;
    const Duration tick = tick_of(settings);
    std::weak_ptr<int> reserving;
    while (pause_for(tick, stop)) {
      if (settings.stall_timeout > Duration()) {
        services.dispatcher.watch_for_stalls(tick, settings.stall_timeout);
      }
      if (settings.idle_release > Duration()) release_idle_devices(services);
      if (settings.reserve_for_post) renew_reserves(services, reserving);
      drop_stale_keys(services);
      services.queue.forget_expired();
    }
  });
}

std::jthread start_key_watch(Services& services, std::function<void(CircuitId, Work&)> preload) {
  std::vector<CircuitId> found = usable_keys(services.keys);
  report_keys(services, found);
  for (const CircuitId id : services.settings.preload) {
    if (std::ranges::find(found, id) != found.end()) continue;
    log_warn("a key of srs.preload is missing; it is loaded when it arrives",
             {{"circuit", id.name()}});
  }
  return std::jthread([&services, found = std::move(found),
                       preload = std::move(preload)](const std::stop_token& stop) mutable {
    StoppableWork work(stop);
    // Each version of a key's files is loaded once, unless the cards had no room for it.
    std::map<CircuitId, uint64_t> tried;
    std::map<CircuitId, Clock::time_point> retries;
    for (bool go_on = true; go_on; go_on = pause_for(tick_of(services.settings), stop)) {
      if (auto now = usable_keys(services.keys); now != found) {
        found = std::move(now);
        report_keys(services, found);
      }
      for (const CircuitId id : keys_to_preload(services.settings, found)) {
        const uint64_t version = services.keys.known(id).version;
        const bool is_retry = retries.contains(id) && retries[id] <= Clock::now();
        if (std::exchange(tried[id], version) == version && !is_retry) continue;
        retries.erase(id);
        try {
          preload(id, work);
        } catch (const std::exception& error) {
          if (stop.stop_requested()) return;
          const auto* ours = dynamic_cast<const Error*>(&error);
          if (ours != nullptr && ours->fault() == Fault::kResource) {
            retries[id] = Clock::now() + (10 * tick_of(services.settings));
            if (is_retry) continue;
          }
          log_warn("a key could not be preloaded",
                   {{"circuit", id.name()}, {"reason", error.what()}});
        }
      }
    }
  });
}

}  // namespace filprove::engine
