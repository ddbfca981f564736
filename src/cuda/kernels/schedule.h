// How many chains of each length a pass has: see chains.h. It lives in device memory.
#pragma once

#include <array>
#include <cstdint>

#include "base/portable.h"

namespace filprove::cuda {

struct Schedule {
  static constexpr uint32_t kLongestChain = 128;
  static constexpr uint32_t kMaxLaunches = 16;
  // Stands in the place of a length, for the pieces.
  static constexpr uint32_t kPiece = 0;
  using Table = std::array<uint32_t, kLongestChain + 1>;

  [[nodiscard]] FILPROVE_HOST_DEVICE uint32_t pieces() const { return of_length[kPiece]; }

  // Fills in the rest from `of_length`, for pieces of length `longest`.
  FILPROVE_HOST_DEVICE void complete(uint32_t longest) {
    uint32_t chains = pieces();
    for (uint32_t length = longest; length > 0; --length) {
      next_number[length] = chains;
      longer_than[length - 1] = chains += of_length[length];
    }
    uint32_t references = 0;
    for (uint32_t step = 0; step < longest; references += longer_than[step++]) {
      diagonal[step] = references;
    }
  }

  // All start as zero.
  Table of_length;
  Table next_number;  // for a chain of each length, while the sort numbers them
  Table longer_than;
  Table diagonal;                              // where each starts among the references
  std::array<uint32_t, kMaxLaunches> tickets;  // how many shares of each launch were taken
};

}  // namespace filprove::cuda
