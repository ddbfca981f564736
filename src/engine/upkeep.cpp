#include "engine/upkeep.h"

#include <algorithm>
#include <map>

#include "base/bytes.h"
#include "base/log.h"
#include "engine/placement.h"

namespace filprove::engine {
namespace {

using filecoin::CircuitId;

// Returns false once stopped.
bool pause(const std::stop_token& stop, Duration time) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait_for(lock, stop, time, [] { return false; });
  return !stop.stop_requested();
}

// A quarter of the shortest time that is set, and at most a second.
Duration tick_of(const Settings& settings) {
  Duration tick = std::chrono::seconds(1);
  for (const Duration time :
       {settings.stall_timeout, settings.idle_release, settings.result_lifetime}) {
    if (time > Duration()) tick = std::min(tick, time / 4);
  }
  return std::max(tick, Duration(5));
}

void release_idle_devices(Services& services) {
  for (Lane* idle : services.dispatcher.take_idle(services.settings.idle_release)) {
    if (!idle->is_gpu() || idle->is_urgent()) continue;
    Dispatcher::Pending(services.dispatcher, chore(*idle,
                                                   [](Lane& lane, Work& /*work*/) {
                                                     lane.release_device();
                                                     log_info("idle device memory released",
                                                              {{"device", lane.name()}});
                                                   }))
        .detach();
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

// Only one urgent key fits its lane: that of the network's usual sector size, or else the largest.
std::vector<CircuitId> keys_to_preload(const Settings& settings, std::span<const CircuitId> found) {
  const auto merit = [](CircuitId id) {
    return std::pair(id.sector_bytes == 32 * kGiB, id.sector_bytes);
  };
  std::vector<CircuitId> wanted;
  for (const CircuitId id : found) {
    if (claim_of(id.kind) != kUrgent) continue;
    if (wanted.empty() || merit(id) > merit(wanted[0])) wanted = {id};
  }
  for (const CircuitId id : settings.preload) {
    if (std::ranges::find(found, id) != found.end()) wanted.push_back(id);
  }
  return wanted;
}

void report_keys(const KeyFolder& folder, std::span<const CircuitId> found) {
  std::string names;
  for (const CircuitId id : found) names += (names.empty() ? "" : " ") + id.name();
  if (found.empty()) {
    log_warn("no keys found; jobs fail until they arrive", {{"folder", folder.path.string()}});
  } else {
    log_info("keys found", {{"folder", folder.path.string()}, {"circuits", names}});
  }
}

}  // namespace

std::jthread start_housekeeping(Services& services) {
  return std::jthread([&services](const std::stop_token& stop) {
    const Settings& settings = services.settings;
    const Duration tick = tick_of(settings);
    while (pause(stop, tick)) {
      if (settings.stall_timeout > Duration()) {
        services.dispatcher.watch_for_stalls(tick, settings.stall_timeout);
      }
      if (settings.idle_release > Duration()) release_idle_devices(services);
      drop_stale_keys(services);
      services.queue.forget_expired();
    }
  });
}

std::jthread start_key_watch(Services& services, std::function<void(CircuitId, Work&)> preload) {
  const KeyFolder& folder = services.settings.keys;
  std::vector<CircuitId> found = circuits_with_keys(folder.path, services.catalog);
  report_keys(folder, found);
  for (const CircuitId id : services.settings.preload) {
    if (std::ranges::find(found, id) != found.end()) continue;
    log_warn("a key of srs.preload is missing; it is loaded when it arrives",
             {{"circuit", id.name()}});
  }
  return std::jthread([&services, &folder, found = std::move(found),
                       preload = std::move(preload)](const std::stop_token& stop) mutable {
    StoppableWork work(stop);
    // A file that is still being downloaded fails, and is tried again when it has changed.
    std::map<CircuitId, std::filesystem::file_time_type> tried;
    for (bool go_on = true; go_on; go_on = pause(stop, 2 * tick_of(services.settings))) {
      if (auto now = circuits_with_keys(folder.path, services.catalog); now != found) {
        found = std::move(now);
        report_keys(folder, found);
      }
      for (const CircuitId id : keys_to_preload(services.settings, found)) {
        std::error_code missing;
        const auto written = last_write_time(services.keys.files(id).params, missing);
        if (missing || std::exchange(tried[id], written) == written) continue;
        try {
          preload(id, work);
        } catch (const std::exception& error) {
          if (stop.stop_requested()) return;
          log_warn("a key could not be preloaded",
                   {{"circuit", id.name()}, {"reason", error.what()}});
        }
      }
    }
  });
}

}  // namespace filprove::engine
