// The loop in which a job's witnesses are filled, and its proofs verified.
#include "engine/threads.h"

#include <gtest/gtest.h>
#include <tbb/info.h>

#include <atomic>
#include <thread>

namespace filprove::engine {
namespace {

TEST(Threads, BodiesRunSideBySide) {
#ifndef __SANITIZE_THREAD__  // which has plain threads in place of the pool
  if (tbb::info::default_concurrency() < 2) GTEST_SKIP() << "there is only one core";
#endif
  const Clock::time_point deadline = Clock::now() + std::chrono::seconds(60);
  std::atomic<int> begun = 0;
  for_each_index(2, [&](size_t /*index*/) {
    ++begun;
    while (begun < 2 && Clock::now() < deadline)
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    EXPECT_EQ(begun, 2);
  });
}

}  // namespace
}  // namespace filprove::engine
