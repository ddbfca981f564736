#include "engine/services.h"

#include "engine/host_memory.h"

namespace filprove::engine {
namespace {

constexpr size_t kParsersPerClaim = 2;

bool has_gpu(const std::vector<Device>& devices) {
  if (devices.empty()) fail(Fault::kUsage, "an engine needs a device");
  return devices.front().main->info().is_gpu;
}

std::vector<std::unique_ptr<Lane>> make_lanes(std::vector<Device>& devices, MemoryBudget& budget,
                                              const groth16::Tuning& tuning) {
  std::vector<std::unique_ptr<Lane>> lanes;
  for (size_t index = 0; index < devices.size(); ++index) {
    auto& [main, urgent] = devices[index];
    lanes.push_back(std::make_unique<Lane>(std::move(main), index, false, budget));
    if (urgent) lanes.push_back(std::make_unique<Lane>(std::move(urgent), index, true, budget));
  }
  for (const auto& lane : lanes) lane->tune(tuning);
  return lanes;
}

}  // namespace

Services::Services(Settings chosen, std::vector<Device> devices, Listener* listener, Catalog kinds)
    : settings(std::move(chosen)),
      catalog(std::move(kinds)),
      shares(Shares::divide(settings, host_memory_limit())),
      timeline(listener),
      queue(settings, shares.requests, timeline),
      budget(shares),
      keys(settings, catalog, has_gpu(devices)),
      parse_lines{Line(kParsersPerClaim), Line(kParsersPerClaim), Line(kParsersPerClaim)},
      witness_line(devices.size() + settings.lookahead),
      urgent_witness_line(devices.size() + 1),
      dispatcher(make_lanes(devices, budget, settings.tuning)) {}

}  // namespace filprove::engine
