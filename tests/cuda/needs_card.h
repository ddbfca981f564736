#pragma once

#include <gtest/gtest.h>

#include "cuda/survey.h"

namespace filprove::cuda {

// Skips its tests, with the reason, where no card can run them.
class NeedsCard : public testing::Test {
 protected:
  void SetUp() override {
    const Survey found = survey();
    const std::string problem = found.cards.empty() ? found.problem : found.cards[0].problem;
    if (!problem.empty()) GTEST_SKIP() << problem;
  }
};

}  // namespace filprove::cuda
