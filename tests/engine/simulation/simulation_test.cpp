// The scheduler's core against simulated hosts. FILPROVE_RUNS sets how many; FILPROVE_SEED replays
// one, and prints what happens in it.
#include <gtest/gtest.h>

#include <iostream>

#include "engine/simulation/world.h"

namespace filprove::engine::simulation {
namespace {

uint64_t from_environment(const char* name, uint64_t otherwise) {
  const char* const text = std::getenv(name);
  return text != nullptr ? std::stoull(text) : otherwise;
}

TEST(Simulation, KeepsEveryPromiseAmidFaults) {
  const uint64_t replayed = from_environment("FILPROVE_SEED", 0);
  const uint64_t last = replayed != 0 ? replayed : from_environment("FILPROVE_RUNS", 1000);
  Tally tally;
  int failures = 0;
  for (uint64_t seed = std::max<uint64_t>(replayed, 1); seed <= last; ++seed) {
    try {
      World(seed, tally, replayed != 0).run();
    } catch (const std::exception& error) {
      ADD_FAILURE() << "FILPROVE_SEED=" << seed << ": " << error.what();
      ASSERT_LT(++failures, 10);
    }
  }
  for (const auto& [what, count] : tally) std::cout << count << '\t' << what << '\n';
  if (replayed != 0) return;
  for (const char* trouble :
       {"provable PoSts", "device lost", "job waits", "job moves to another card", "read ahead",
        "the disk does not answer", "a proof failed verification; finding the cause",
        "a key cannot be used", "ended refused", "ended cancelled"}) {
    EXPECT_GT(tally[trouble], 0) << trouble;
  }
  // A full WindowPoSt gains nothing from a derived key.
  for (const auto& [what, count] : tally) {
    EXPECT_EQ(what.find("add \"wpost"), std::string::npos) << what;
  }
}

TEST(Simulation, ASeedGivesTheSameRunAgain) {
  Tally first;
  Tally second;
  World(7, first, false).run();
  World(7, second, false).run();
  EXPECT_EQ(first, second);
}

}  // namespace
}  // namespace filprove::engine::simulation
