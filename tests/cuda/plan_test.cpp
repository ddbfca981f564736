#include <gmock/gmock.h>

#include "cuda/plan/circuit_plan.h"
#include "cuda/plan/msm_plan.h"
#include "support/toy_key.h"

namespace filprove::cuda {
namespace {

constexpr uint64_t kGiB = 1 << 30;
// From the makers' data sheets.
constexpr Traits kH100{132, 1.98e9, 3.35e12};
constexpr Traits kRtx4090{128, 2.52e9, 1.008e12};
constexpr uint32_t kPoints = (1 << 27) - 1;
// The 64 GiB circuits, which are the largest.
constexpr CircuitSize kPorep{1 << 27, 328, 131'076'643, 1'789'606};
constexpr CircuitSize kWindowPost{1 << 27, 25'301, 131'500'200, 130'327'200};

TEST(Plan, StaysInItsBudgetAndWidensWindowsWithIt) {
  for (const uint32_t resident : {0U, kPoints / 3, kPoints}) {
    for (const uint32_t point_bytes : {96, 192}) {
      std::vector<uint32_t> windows;
      for (const uint64_t budget : {kGiB / 4, kGiB, 5 * kGiB, 18 * kGiB}) {
        const MsmPlan plan = plan_msm({point_bytes, kPoints, resident}, budget, kH100, {});
        EXPECT_LE(plan.bytes(), budget);
        EXPECT_EQ(plan.chunk_points > 0, resident < kPoints);
        windows.push_back(plan.windows.count);
      }
      EXPECT_GT(windows.front(), windows.back());
    }
  }
}

TEST(Plan, UsesAffineRoundsOnlyWhereMemoryKeepsUp) {
  const auto rounds = [](const Traits& traits) {
    const MsmPlan plan = plan_msm({96, kPoints, kPoints}, 18 * kGiB, traits, {});
    return plan.rounds(plan.pass_entries, plan.pass_groups);
  };
  EXPECT_GE(rounds(kH100), 3U);
  EXPECT_EQ(rounds(kRtx4090), 0U);
}

TEST(Plan, RefusesWhatCannotFit) {
  EXPECT_THAT([] { plan_msm({96, kPoints, 0}, 1 << 20, kH100, {}); },
              toy::FailsWith(Fault::kResource, "does not fit in the 1 MiB"));
}

TEST(Plan, TheLargestCircuitsLeaveRoomOnATenGiBCard) {
  for (const CircuitSize& size : {kPorep, kWindowPost}) {
    EXPECT_GT(scratch_sizes(size).least, 8 * kGiB);
    EXPECT_LT(scratch_sizes(size).least, (8 * kGiB) + (kGiB / 3));
  }
  EXPECT_TRUE(kPorep.is_mostly_bits());
  EXPECT_FALSE(kWindowPost.is_mostly_bits());
}

}  // namespace
}  // namespace filprove::cuda
