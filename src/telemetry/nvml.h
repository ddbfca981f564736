// The condition of a card, from NVIDIA's management library, which comes with the driver.
#pragma once

#include <memory>
#include <string>

#include "telemetry/history/entry.h"

namespace filprove::telemetry {

// For one thread at a time.
class Nvml {
 public:
  static constexpr const char* kLibrary = "libnvidia-ml.so.1";

  // Throws kMachine, with the reason, if the library is not there or does not start.
  explicit Nvml(const std::string& library);
  Nvml(const Nvml&) = delete;
  Nvml& operator=(const Nvml&) = delete;
  ~Nvml();

  // Such as "580.95.05".
  [[nodiscard]] std::string driver_version() const;
  // The conditions of entry.h that the card at this PCI address tells, at this moment.
  [[nodiscard]] Numbers read(const std::string& pci_address) const;

 private:
  struct Library;
  std::unique_ptr<Library> library_;
};

}  // namespace filprove::telemetry
