// What each fuzz target defines. entry.cpp connects it to libFuzzer.
#pragma once

#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"

namespace filprove::fuzz {

// Valid inputs to start from.
std::vector<std::string> seeds();
// Any exception that leaves this is a finding.
void try_input(std::string_view input);

// Runs `step`, which may refuse its input with an Error of this fault. Returns whether it did not.
template <class Step>
bool accepts(Fault allowed, Step step) {
  try {
    step();
    return true;
  } catch (const Error& error) {
    if (error.fault() != allowed) throw;
    return false;
  }
}

inline void require(bool holds, const char* property) {
  if (!holds) throw std::logic_error(property);
}

}  // namespace filprove::fuzz
