// Cards that could not be opened at the start, because another program had all of their memory or
// had them in exclusive mode.
#pragma once

#include <list>
#include <mutex>

#include "engine/devices/devices.h"
#include "engine/status.h"

namespace filprove::engine {

class LateCards {
 public:
  // Takes the devices that are not open out of `devices`.
  explicit LateCards(std::vector<Device>& devices);

  // Tries each once, and gives those that have opened. From one thread at a time.
  std::vector<Device> try_again();
  [[nodiscard]] bool empty() const;
  // How many devices there are, open or not.
  [[nodiscard]] size_t all() const { return all_.size(); }
  // Adds them to the open devices, and gives all their names.
  void describe(std::vector<DeviceStatus>& devices) const;

 private:
  std::vector<cuda::Card> all_;
  mutable std::mutex mutex_;
  std::list<Device> late_;
};

}  // namespace filprove::engine
