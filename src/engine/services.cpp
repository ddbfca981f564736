#include "engine/services.h"

#include <algorithm>

#include "engine/memory/host_memory.h"
#include "keys/deriver.h"

namespace filprove::engine {
namespace {

constexpr size_t kParsersPerClaim = 2;

bool has_gpu(const std::vector<Device>& devices) {
  if (devices.empty()) fail(Fault::kUsage, "an engine needs a device");
  return devices.front().main->info().is_gpu;
}

// But for those that will be derived anyway.
std::vector<filecoin::CircuitId> worth_deriving(const Settings& settings,
                                                const std::vector<Device>& devices) {
  std::vector<filecoin::CircuitId> worth;
  if (!has_gpu(devices)) return worth;
  for (const filecoin::CircuitId id : filecoin::all_circuits()) {
    if (keys::deriving_pays(id) && std::ranges::count(settings.derive, id) == 0)
      worth.push_back(id);
  }
  return worth;
}

std::vector<std::unique_ptr<Lane>> make_lanes(std::vector<Device>& devices, MemoryBudget& budget,
                                              const groth16::Tuning& tuning, size_t first = 0) {
  std::vector<std::unique_ptr<Lane>> lanes;
  for (size_t index = 0; index < devices.size(); ++index) {
    Device& device = devices[index];
    lanes.push_back(std::make_unique<Lane>(std::move(device.main), first + index, false, budget));
    if (!device.urgent) continue;
    lanes.push_back(std::make_unique<Lane>(std::move(device.urgent), first + index, true, budget));
  }
  for (const auto& lane : lanes) lane->tune(tuning);
  return lanes;
}

}  // namespace

Services::Services(Settings chosen, std::vector<Device> devices, telemetry::Observers observers,
                   Catalog kinds)
    : settings(std::move(chosen)),
      catalog(std::move(kinds)),
      shares(Shares::divide(settings, host_memory_limit())),
      timeline(std::move(observers)),
      queue(settings, shares.requests, timeline),
      budget(shares),
      late_cards(devices),
      keys({settings.keys, settings.use_derived_keys, worth_deriving(settings, devices),
            settings.key_scan_interval, settings.key_patience},
           catalog.keys),
      parse_lines{Line(kParsersPerClaim), Line(kParsersPerClaim), Line(kParsersPerClaim)},
      witness_line(late_cards.all() + settings.lookahead),
      urgent_witness_line(late_cards.all() + 1),
      dispatcher(make_lanes(devices, budget, settings.tuning), settings.max_wait) {}

bool Services::open_late_cards() {
  std::vector<Device> opened = late_cards.try_again();
  dispatcher.add(make_lanes(opened, budget, settings.tuning, dispatcher.devices()));
  return !opened.empty();
}

}  // namespace filprove::engine
