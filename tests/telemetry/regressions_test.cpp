// Finding regressions in histories of fixed numbers.
#include <gmock/gmock.h>

#include <cmath>
#include <functional>
#include <random>

#include "support/toy_circuit.h"
#include "telemetry/history/writer.h"
#include "telemetry/made_up.h"
#include "telemetry/reports/comparing.h"

namespace filprove::telemetry {
namespace {

using namespace std::chrono_literals;
using ::testing::ElementsAre;
using ::testing::IsEmpty;

// A proof of 89 s.
const Numbers kUsual = {{"witness", 35}, {"upload", 2}, {"ntt", 14}, {"msm_h", 30}, {"msm_g1", 8}};

Numbers with(Numbers phases, const std::string& phase, double more) {
  phases[phase] += more;
  return phases;
}

// Daemons that run one after another on one history, with a job every two minutes.
class Regressions : public ::testing::Test {
 protected:
  void start(const telemetry::Setup& setup) { writer.emplace(folder / "", setup, now); }

  // Every phase scatters by 2%, and the queue takes up to five minutes.
  void prove(size_t count, const Numbers& phases, const std::function<void(Entry&)>& edit = {}) {
    for (size_t i = 0; i < count; ++i) {
      Numbers times = phases;
      for (auto& [phase, time] : times) time *= std::normal_distribution(1.0, 0.02)(random);
      times["queue"] += std::uniform_real_distribution(0.0, 300.0)(random);
      Entry entry = made_up_job("job", now, times);
      if (edit) edit(entry);
      for (const Regression& each : writer->add({&entry, 1})) found.push_back(each);
      now += 2min;
    }
  }

  std::optional<SeriesComparison> compare_sides(const char* before, const char* after) {
    const auto side = [&](const char* text) {
      return text != nullptr ? std::optional(Side::parse(text, now)) : std::nullopt;
    };
    return compare_series(*writer, writer->all_series().at(0), side(before), side(after), 0.03);
  }

  toy::Folder folder;
  std::mt19937_64 random{1};
  WallTime now = std::chrono::sys_days(2026y / 3 / 1);
  std::optional<HistoryWriter> writer;
  std::vector<Regression> found;
};

TEST_F(Regressions, OneProofASideGivesNoVerdict) {
  start({{"build", "first"}});
  prove(1, kUsual);
  start({{"build", "second"}});
  prove(1, with(kUsual, "ntt", 50));
  EXPECT_EQ(compare_sides("first", "second").value().difference.times.verdict, Verdict::kSame);
}

TEST_F(Regressions, OneBuildAddsUploadAndTheNextWitness) {
  start({{"build", "first"}});
  prove(300, kUsual);
  const WallTime second = now;
  start({{"build", "second"}});
  prove(300, with(kUsual, "upload", 5.7));
  const WallTime third = now;
  start({{"build", "third"}});
  prove(150, with(with(kUsual, "upload", 5.7), "witness", 5));
  start({{"build", "third"}});  // a restart does not say it again
  prove(150, with(with(kUsual, "upload", 5.7), "witness", 5));

  ASSERT_EQ(found.size(), 2);
  EXPECT_EQ(found[0].phase, "upload");
  EXPECT_NEAR(found[0].phase_seconds, 5.7, 0.3);
  EXPECT_EQ(found[0].since, second);
  EXPECT_THAT(found[0].changes, ElementsAre(Changed{"build", "first", "second"}));
  EXPECT_EQ(found[1].phase, "witness");
  EXPECT_NEAR(found[1].phase_seconds, 5, 0.8);
  EXPECT_EQ(found[1].since, third);
  EXPECT_THAT(found[1].changes, ElementsAre(Changed{"build", "second", "third"}));

  const std::vector<Regression> stored = HistoryReader(folder / "").regressions({});
  ASSERT_EQ(stored.size(), 2);
  EXPECT_EQ(stored[1].sentence(), found[0].sentence());
  EXPECT_EQ(stored[0].sentence(), found[1].sentence());

  // By default, the last change; then by builds, and by periods.
  EXPECT_EQ(compare_sides(nullptr, nullptr)->difference.times.cause(), "witness");
  EXPECT_NEAR(compare_sides(nullptr, nullptr)->difference.times.total.difference(), 5, 0.3);
  EXPECT_NEAR(compare_sides("first", "third")->difference.times.total.difference(), 10.7, 0.3);
  EXPECT_NEAR(compare_sides(nullptr, "second")->difference.times.total.difference(), 5.7, 0.3);
  const auto periods = compare_sides("..2026-03-01T10:00:00Z", "20h..10h");
  EXPECT_EQ(periods->before.size(), 300);
  EXPECT_EQ(periods->after.size(), 300);
  EXPECT_EQ(periods->difference.times.cause(), "upload");
  EXPECT_FALSE(compare_sides("first", "fourth"));
}

TEST_F(Regressions, ASteadyNoisyHistoryOfTenThousandJobsHasNone) {
  size_t number = 0;
  const auto disturb = [&](Entry& entry) {
    entry.working_seconds *= std::lognormal_distribution(0.0, 0.08)(random);
    if (random() % 50 == 0) entry.working_seconds *= 3;
    // Runs of cold starts, failures and long queues.
    const size_t place = number++ % 500;
    if (place >= 100 && place < 130) entry.cold = true;
    if (place >= 200 && place < 230) entry.outcome = "failed";
    if (!entry.comparable()) entry.working_seconds *= 2;
    if (place >= 300 && place < 400) entry.seconds += 1000;
  };
  for (int build = 0; build < 20; ++build) {
    start({{"build", std::to_string(build)}});
    prove(500, kUsual, disturb);
  }
  EXPECT_THAT(found, IsEmpty());
  EXPECT_EQ(compare_sides(nullptr, nullptr)->difference.times.verdict, Verdict::kSame);
}

TEST(Shifts, NoShapeOfNoiseMakesOne) {
  std::mt19937_64 random(2);
  const std::vector<std::function<double()>> shapes = {
      [&] { return std::normal_distribution(6.0, 0.06)(random); },
      [&] { return std::normal_distribution(6.0, 1.0)(random); },
      [&] { return std::lognormal_distribution(0.0, 0.5)(random); },
      [&] { return 6 + std::exponential_distribution(1.0)(random); },
      [&] { return std::normal_distribution(random() % 4 == 0 ? 12.0 : 6.0, 0.1)(random); },
      [&] { return std::normal_distribution(random() % 20 == 0 ? 18.0 : 6.0, 0.1)(random); },
      [] { return 6.0; }};
  for (size_t shape = 0; shape < shapes.size(); ++shape) {
    std::vector<Point> points;
    for (size_t count = 1; count <= 10'000; ++count) {
      points.push_back({.seconds = shapes[shape]()});
      ASSERT_FALSE(find_shift(std::span(points).last(std::min(count, kShiftWindow))))
          << "shape " << shape << ", job " << count;
    }
  }
}

TEST_F(Regressions, ConditionsAreNamedAndRecoveryIsNoted) {
  const auto under = [](const Numbers& conditions) {
    return [conditions](Entry& entry) { entry.conditions = conditions; };
  };
  const Numbers good = {{condition::kDerivedKey, 1},    {condition::kKeyOnDevice, 1},
                        {condition::kHeatThrottle, 0},  {condition::kLinkWidth, 16},
                        {condition::kOtherPrograms, 0}, {condition::kClock, 1980}};
  const Numbers bad = {{condition::kDerivedKey, 0},    {condition::kKeyOnDevice, 0.4},
                       {condition::kHeatThrottle, 1},  {condition::kLinkWidth, 4},
                       {condition::kOtherPrograms, 1}, {condition::kClock, 1965}};
  start({{"build", "only"}});
  prove(50, kUsual, under(good));
  const WallTime since = now;
  prove(50, with(kUsual, "msm_h", 20), under(bad));
  ASSERT_EQ(found.size(), 1);
  EXPECT_EQ(found[0].since, since);
  EXPECT_EQ(found[0].phase, "msm_h");
  EXPECT_EQ(changes_text(found[0].changes),
            "other programs on the card: 0 -> 1; derived key: yes -> no; key on the GPU: 100% -> "
            "40%; throttled by heat: 0% -> 100%; PCIe link width: x16 -> x4");
  EXPECT_FALSE(writer->regressions({}).at(0).ended);

  const WallTime ended = now;
  prove(50, kUsual, under(good));
  EXPECT_EQ(found.size(), 1);
  EXPECT_EQ(writer->regressions({}).at(0).ended, ended);
}

TEST_F(Regressions, ABacklogOrAnotherDeviceIsNone) {
  start({});
  prove(50, kUsual, [](Entry& entry) { entry.conditions[condition::kOtherJobs] = 0; });
  prove(50, with(kUsual, "ntt", 40), [](Entry& entry) { entry.device = "gpu1"; });
  prove(50, with(kUsual, "witness", 20),
        [](Entry& entry) { entry.conditions[condition::kOtherJobs] = 1; });
  EXPECT_THAT(found, IsEmpty());
}

TEST_F(Regressions, OneSlowJobIsMarkedAndIsNoRegression) {
  start({});
  prove(30, kUsual);
  prove(1, with(kUsual, "upload", 40), [](Entry& entry) { entry.job = "the slow one"; });
  prove(30, kUsual);
  EXPECT_THAT(found, IsEmpty());
  EXPECT_THAT(writer->list({.only_slow = true}),
              ElementsAre(testing::Field(&Entry::job, "the slow one")));
}

}  // namespace
}  // namespace filprove::telemetry
