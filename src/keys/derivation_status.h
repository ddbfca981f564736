// How far the background derivation of a key has come.
#pragma once

#include <array>
#include <string>
#include <string_view>

#include "filecoin/circuit_id.h"

namespace filprove::keys {

struct DerivationStatus {
  enum State : uint8_t {
    kWaiting,  // for its turn, or for a usable .params file
    kDeriving,
    kPaused,  // while there are jobs
    kDone,
    kFailed,  // it is tried again
  };

  [[nodiscard]] std::string_view state_name() const {
    return std::array{"waiting", "deriving", "paused", "done", "failed"}.at(state);
  }

  filecoin::CircuitId circuit;
  State state = kWaiting;
  double percent = 0;
  std::string problem;  // why it waits for its key, or why it failed
};

}  // namespace filprove::keys
