#include "telemetry/statistics.h"

#include <gtest/gtest.h>

namespace filprove::telemetry {
namespace {

using Values = std::vector<double>;

constexpr double kRootOfHalfPi = 1.2533141;

TEST(Median, OfOddEvenAndNoValues) {
  EXPECT_EQ(median(Values{9, 1, 4}), 4);
  EXPECT_EQ(median(Values{100, 1, 4, 2}), 3);
  EXPECT_EQ(median(Values{}), 0);
}

TEST(Change, NoiseIsWelchsInterval) {
  // Both variances are 2.5, so the standard error is 1, with 8 degrees of freedom.
  const Change equal = change_between(Values{1, 2, 3, 4, 5}, Values{11, 12, 13, 14, 15});
  EXPECT_EQ(equal.difference(), 10);
  EXPECT_NEAR(*equal.noise, 2.306 * kRootOfHalfPi, 1e-3);
  // Only one side scatters: a standard error of 1, with 1 degree of freedom.
  EXPECT_NEAR(*change_between(Values{5, 5, 5}, Values{4, 6}).noise, 12.706 * kRootOfHalfPi, 1e-3);
  // Sixteen values a side, half of them 0 and half 2: sqrt(2 / 15), with 30 degrees of freedom.
  Values halves(16, 0);
  std::fill_n(halves.begin(), 8, 2);
  EXPECT_NEAR(*change_between(halves, halves).noise, 2.042 * 0.365148 * kRootOfHalfPi, 5e-3);
}

TEST(Change, NoiseOfOneRunIsUnknownAndOfEqualRunsZero) {
  EXPECT_FALSE(change_between(Values{1}, Values{1, 2}).noise);
  EXPECT_EQ(change_between(Values{1, 1}, Values{2, 2}).noise, 0);
}

TEST(Judge, SidesThatDoNotOverlapDifferHoweverOneScatters) {
  const std::vector before = {3.16, 3.15, 2.89, 2.35, 1.92};
  const std::vector after = {15.59, 14.62, 16.05, 33.11, 31.71};
  const Change change = change_between(before, after);
  ASSERT_GT(change.noise, change.difference());
  EXPECT_EQ(judge(change, 1), Verdict::kSlower);
  EXPECT_EQ(judge(change, 14), Verdict::kSame);
  EXPECT_EQ(judge(change_between(after, before), 1), Verdict::kFaster);
  // Five and five are apart by chance once in 126 times, but five and four once in 63.
  EXPECT_FALSE(change_between(before, std::span(after).last(4)).apart);
  EXPECT_FALSE(change_between(before, std::vector{3.0, 14.62, 16.05, 33.11, 31.71}).apart);
}

TEST(Judge, NeedsMoreThanNoiseAndMoreThanTheLeast) {
  EXPECT_EQ(judge({10, 12, 1}, 1), Verdict::kSlower);
  EXPECT_EQ(judge({10, 8, 1}, 1), Verdict::kFaster);
  EXPECT_EQ(judge({10, 12, 3}, 1), Verdict::kSame);
  EXPECT_EQ(judge({10, 12, 1}, 3), Verdict::kSame);
  EXPECT_EQ(judge({10, 12, std::nullopt}, 1), Verdict::kSlower);
}

Timings baseline() {
  return {{7.0, 7.1, 6.9},
          {{"msm_h", {5.0, 5.1, 4.9}}, {"ntt", {2, 2, 2}}, {"verify", {0.001, 0.001, 0.001}}}};
}

TEST(Compare, TwoRunsOfOneBuildAreTheSame) {
  Timings again = baseline();
  again.total = {7.2, 7.0, 7.1};
  again.phases["msm_h"] = {5.2, 5.0, 5.1};
  again.phases["verify"] = {0.003, 0.003, 0.003};
  const Comparison comparison = compare(baseline(), again, 0.05);
  EXPECT_EQ(comparison.verdict, Verdict::kSame);
  EXPECT_EQ(comparison.cause(), "");
  for (const PhaseChange& phase : comparison.phases) EXPECT_EQ(phase.verdict, Verdict::kSame);
}

TEST(Compare, NamesAPhaseThatOnlyOneSideHas) {
  Timings slower = baseline();
  slower.total = {12.7, 12.8, 12.6};
  slower.phases["upload"] = {5.7, 5.7, 5.7};
  const Comparison rise = compare(baseline(), slower, 0.05);
  EXPECT_EQ(rise.verdict, Verdict::kSlower);
  EXPECT_EQ(rise.cause(), "upload");
  EXPECT_EQ(rise.phases.front().verdict, Verdict::kSlower);

  const Comparison fall = compare(slower, baseline(), 0.05);
  EXPECT_EQ(fall.verdict, Verdict::kFaster);
  EXPECT_EQ(fall.cause(), "upload");
}

Timings with_msm_h(const Values& seconds) {
  Timings timings = baseline();
  timings.phases["msm_h"] = seconds;
  for (size_t i = 0; i < seconds.size(); ++i) timings.total[i] = seconds[i] + 2;
  return timings;
}

TEST(Ablation, TheHarmfulVariantComesFirstWithItsPhase) {
  const std::vector<Timings> variants = {
      with_msm_h({5.1, 5.0, 5.2}), Timings(), with_msm_h({4.9, 5.0, 4.8}),
      with_msm_h({5.0, 60, 5.0}),  // harmless, though one run was disturbed
      with_msm_h({8.0, 8.1, 7.9})};
  ASSERT_EQ(by_cost(variants), (std::vector<size_t>{4, 0, 3, 2, 1}));
  EXPECT_EQ(compare(baseline(), variants[4], 0.05).cause(), "msm_h");
  for (const size_t harmless : {0, 2, 3}) {
    EXPECT_EQ(compare(baseline(), variants[harmless], 0.05).verdict, Verdict::kSame);
  }
}

TEST(Statistics, NoiseAboveTheThresholdLeavesAChangeInconclusive) {
  // Twice the difference in noise takes four times the runs.
  EXPECT_EQ(runs_to_tell({1.0, 1.5, 1.0}, 0.05, 3), 13);
  EXPECT_EQ(runs_to_tell({1.0, 1.0, 0.5}, 0.25, 3), 13);
  EXPECT_EQ(runs_to_tell({1.0, 1.5, 0.25}, 0.05, 3), std::nullopt);
  EXPECT_EQ(runs_to_tell({1.0, 1.01, 0.04}, 0.05, 3), std::nullopt);
}

}  // namespace
}  // namespace filprove::telemetry
