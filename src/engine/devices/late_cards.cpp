#include "engine/devices/late_cards.h"

#include <algorithm>

#include "base/log.h"

namespace filprove::engine {

LateCards::LateCards(std::vector<Device>& devices) {
  for (Device& device : devices) {
    all_.push_back(device.card);
    if (!device.main) late_.push_back(std::move(device));
  }
  std::erase_if(devices, [](const Device& device) { return !device.main; });
}

std::vector<Device> LateCards::try_again() {
  std::vector<Device> opened;
  for (auto late = late_.begin(); late != late_.end();) {
    try {
      opened.push_back(late->open());
      log_info("device ready",
               {{"device", concat("gpu", late->card.ordinal)}, {"name", late->card.name}});
      const std::scoped_lock lock(mutex_);
      late = late_.erase(late);
    } catch (const std::exception& error) {
      const std::scoped_lock lock(mutex_);
      (late++)->card.problem = error.what();
    }
  }
  return opened;
}

bool LateCards::empty() const {
  const std::scoped_lock lock(mutex_);
  return late_.empty();
}

void LateCards::describe(std::vector<DeviceStatus>& devices) const {
  const std::scoped_lock lock(mutex_);
  for (const Device& late : late_) {
    const std::string name = concat("gpu", late.card.ordinal);
    devices.push_back({.is_gpu = true,
                       .ordinal = late.card.ordinal,
                       .name = late.card.name,
                       .problem = concat(name, " is not open yet: ", late.card.problem),
                       .total_bytes = late.card.total_bytes,
                       .lanes = {{name}}});
  }
  for (DeviceStatus& device : devices) {
    const auto card = std::ranges::find(all_, device.ordinal, &cuda::Card::ordinal);
    if (card == all_.end()) continue;
    device.pci_address = card->pci_address;
    device.uuid = card->uuid;
  }
}

}  // namespace filprove::engine
