#pragma once

#include <gtest/gtest.h>

#include <cstdlib>

#include "cuda/device/card_info.h"

namespace filprove::cuda {

// Skips its tests, with the reason, where no card can run them. With FILPROVE_REQUIRE_GPU set, as
// on a GPU host, they fail instead.
class NeedsCard : public testing::Test {
 protected:
  void SetUp() override {
    const Survey found = survey();
    const std::string problem = found.cards.empty() ? found.problem : found.cards[0].problem;
    if (problem.empty()) return;
    // NOLINTNEXTLINE(concurrency-mt-unsafe): no thread changes the environment
    if (std::getenv("FILPROVE_REQUIRE_GPU") != nullptr) FAIL() << problem;
    GTEST_SKIP() << problem;
  }

  // After SetUp().
  static bool has_card() { return !IsSkipped() && !HasFatalFailure(); }
};

}  // namespace filprove::cuda
