// What the driver tells about this host's GPUs.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace filprove::cuda {

struct Card {
  int ordinal = 0;
  std::string name;
  uint64_t total_bytes = 0;
  int capability = 0;   // 90 for sm_90
  std::string problem;  // empty, or a sentence on why it cannot be used
  // As nvidia-smi prints them. Unlike the ordinal, they do not depend on CUDA's order of cards.
  std::string pci_address;  // "00000000:17:00.0"
  std::string uuid;         // "GPU-", then 32 digits in five groups
};

struct Survey {
  bool has_driver = false;
  std::string driver;  // the CUDA version that it supports, such as "13.0"
  std::vector<Card> cards;
  std::string problem;  // when there are no cards, a sentence on why
};

// Never throws, and takes no device memory.
Survey survey();

}  // namespace filprove::cuda
