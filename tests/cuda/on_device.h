#pragma once

#include <optional>
#include <vector>

#include "cuda/device/step.h"
#include "cuda/needs_card.h"

namespace filprove::cuda {

// For tests that launch kernels themselves: the first card, with a step open on it.
class OnDevice : public NeedsCard {
 protected:
  explicit OnDevice(uint64_t limit_bytes) : limit_bytes_(limit_bytes) {}

  void SetUp() override {
    NeedsCard::SetUp();
    if (!has_card()) return;
    device.emplace(Options{.limit_bytes = limit_bytes_});
    step.emplace(*device, work);
  }

  template <class T>
  std::vector<T> download(const T* from, size_t count) {
    std::vector<T> values(count);
    step->download(values.data(), from, count * sizeof(T));
    return values;
  }

  Work work;
  std::optional<Device> device;
  std::optional<Step> step;

 private:
  uint64_t limit_bytes_;
};

}  // namespace filprove::cuda
