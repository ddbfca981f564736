// Searches, summaries and the ledger of PoSt, on jobs with chosen numbers.
#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "support/toy_circuit.h"
#include "telemetry/history/writer.h"
#include "telemetry/made_up.h"
#include "telemetry/post_ledger.h"
#include "telemetry/reports/questions.h"
#include "telemetry/reports/twins.h"

namespace filprove::telemetry {
namespace {

using namespace std::chrono_literals;
using filecoin::Kind;
using ::testing::ElementsAre;
using ::testing::IsEmpty;

const WallTime kNoon = std::chrono::sys_days(2026y / 3 / 1) + 12h;

class Reports : public ::testing::Test {
 protected:
  // A minute after the one before.
  Entry& add(const std::string& id, const std::string& circuit, const Numbers& phases = {}) {
    Entry& job = jobs.emplace_back(made_up_job(id, kNoon + (std::ssize(jobs) * 1min), phases));
    job.kind = circuit.substr(0, circuit.find('-'));
    job.circuit = job.kind == circuit ? "" : circuit;
    return job;
  }
  void store() { writer.add(jobs); }
  std::vector<std::string> found(std::map<std::string, std::string> parameters) {
    const Json json = answer({"/jobs", std::move(parameters)}, folder / "");
    std::vector<std::string> ids;
    for (const Json& job : json["jobs"]) ids.push_back(job["job"]);
    return ids;
  }

  toy::Folder folder;
  HistoryWriter writer{
      folder / "", {{"gpu0", "A"}, {"gpu1", "A"}, {"gpus.vram_limit", "auto"}}, kNoon};
  std::vector<Entry> jobs;
};

TEST_F(Reports, MinerSectorAndKindAreExact) {
  add("seal", "porep-32g").sectors = {12};
  add("other sector", "porep-32g").sectors = {123};
  add("post", "wpost-32g").sectors = {500, 12, 3};
  add("post around it", "wpost-32g").sectors = {1, 112, 120};
  for (Entry& job : jobs) job.miner = 1000;
  add("other miner", "snap-32g").sectors = {12};
  jobs.back().miner = 100;
  add("not parsed", "wpost").outcome = "failed";
  store();
  EXPECT_THAT(found({{"sector", "12"}}), ElementsAre("other miner", "post", "seal"));
  EXPECT_THAT(found({{"sector", "12"}, {"miner", "f01000"}}), ElementsAre("post", "seal"));
  EXPECT_THAT(found({{"miner", "100"}}), ElementsAre("other miner"));
  EXPECT_THAT(found({{"sector", "0"}}), IsEmpty());
  for (const auto& filter :
       {std::pair("kind", "WindowPoSt"), {"kind", "window_post"}, {"circuit", "wpost-32g"}}) {
    EXPECT_THAT(found({filter}), ElementsAre("not parsed", "post around it", "post"));
  }
  EXPECT_THAT(found({{"circuit", "winning-32g"}}), IsEmpty());
}

TEST_F(Reports, ASearchKnowsEveryAlphabetAndPutsTheExactIdFirst) {
  for (const char* id : {"job-1", "job-10", "job-11", "Проверка", "ÉTÉ \xff"}) add(id, "porep-32g");
  store();
  EXPECT_THAT(found({{"search", "проверка"}}), ElementsAre("Проверка"));
  EXPECT_THAT(found({{"search", "ПРОВ"}}), ElementsAre("Проверка"));
  EXPECT_THAT(found({{"search", "job-1"}}), ElementsAre("job-1", "job-11", "job-10"));
  EXPECT_THAT(found({{"search", "job-1"}, {"limit", "1"}}), ElementsAre("job-1"));
  EXPECT_THAT(found({{"search", "job-1"}, {"offset", "2"}}), ElementsAre("job-10"));
  EXPECT_EQ(writer.count({.text = "job-1", .limit = 1}), 3);
  EXPECT_EQ(writer.count({.text = "été"}), 1);
}

TEST_F(Reports, AMomentTellsAFailureFromItsRetry) {
  add("same", "porep-32g", {{"ntt", 100}}).outcome = "failed";
  add("same", "porep-32g").outcome = "refused";
  add("same", "porep-32g", {{"ntt", 1}});
  store();
  EXPECT_EQ(writer.find("same", kNoon + 90s).value().outcome, "failed");
  EXPECT_EQ(writer.find("same", kNoon + 121s).value().outcome, "done");
  EXPECT_FALSE(writer.find("same", kNoon - 1s));
}

TEST_F(Reports, ASummaryCountsJobsMarginsAndSpareTime) {
  for (const double time : {10, 20, 60}) add("seal", "porep-32g", {{"witness", 5}, {"ntt", time}});
  add("trees", "trees", {{"ntt", 30}});
  add("bad", "porep").outcome = "failed";
  add("roomy", "wpost-32g", {{"ntt", 40}}).allowed_seconds = 100;
  add("tight", "wpost-32g", {{"ntt", 20}}).allowed_seconds = 25;
  store();
  Summary summary = writer.summary({}, kNoon + 30min);
  // 180 s of 1,800 on gpu0, and none on gpu1.
  EXPECT_DOUBLE_EQ(summary.cards.at("gpu0").busy, 0.1);
  EXPECT_EQ(summary.cards.at("gpu1").busy, 0);
  EXPECT_EQ(summary.cards.size(), 2);
  const Summary::Work& sealing = summary.work.at("porep-32g");
  EXPECT_EQ(std::tie(sealing.median_seconds, sealing.slowest_seconds), std::tuple(25, 65));
  EXPECT_DOUBLE_EQ(sealing.sectors_per_day.value(), 3 * 48);
  // A sector takes 30 s of proving and 10 s of tree building.
  EXPECT_DOUBLE_EQ(sealing.spare_sectors_per_day.value(), 1.9 * 86'400 / 40);
  EXPECT_EQ(summary.work.at("porep").outcomes.at("failed"), 1);
  const Entry tightest = summary.work.at("wpost-32g").tightest_post.value();
  EXPECT_EQ(std::pair(tightest.job, tightest.margin()),
            std::pair(std::string("tight"), std::optional(5.0)));

  summary = writer.summary({kNoon + 2min, kNoon + 6min}, kNoon + 30min);
  EXPECT_EQ(summary.work.at("porep-32g").outcomes.at("done"), 1);
  EXPECT_EQ(summary.work.at("wpost-32g").tightest_post.value().job, "roomy");
  EXPECT_DOUBLE_EQ(summary.cards.at("gpu0").busy, 130.0 / 240);

  const HistoryWriter without_its_cards(folder / "", {{"cpu", "C"}}, kNoon + 20min);
  EXPECT_EQ(writer.summary({}, kNoon + 30min).work.at("porep-32g").spare_sectors_per_day, 0);
}

TEST(Twins, OnlyACardOfTheSameModelWithEnoughProofsIsCalledSlower) {
  const auto host = [](const char* name, const char* model, double upload, int proofs = 5) {
    const Json speed = {{"circuit", "porep-32g"},
                        {"device", "gpu0"},
                        {"model", model},
                        {"proofs", proofs},
                        {"working_seconds", 6 + upload},
                        {"phases", {{"queue", 100 * upload}, {"upload", upload}, {"ntt", 6}}}};
    return Json{{"host", name}, {"speeds", Json::array({speed})}};
  };
  const Json slower = slower_than_twins(
      {host("a", "X", 1), host("b", "X", 1.2), host("slow", "X", 3), host("other model", "Y", 9),
       host("new", "X", 9, 4), Json{{"host", "down"}, {"error", "no answer"}}});
  ASSERT_EQ(slower.size(), 1);
  EXPECT_EQ(slower[0]["host"], "slow");
  EXPECT_EQ(slower[0]["cause"], "upload");
  EXPECT_DOUBLE_EQ(slower[0]["twins_working_seconds"].get<double>(), 7.1);
}

TEST(PostLedger, JudgesEachPostByItsDeadlineOrTheUsualOne) {
  const auto result_of = [](Kind kind, Clock::duration total, Ending ending = Ending::kDone,
                            std::optional<Clock::duration> allowed = {}) -> std::string_view {
    JobRecord record{.kind = kind, .start = Clock::now(), .ending = ending, .total = total};
    if (allowed) record.origin.deadline = record.start + *allowed;
    PostLedger ledger;
    ledger.job_ended(record);
    const PostTally tally = ledger.tallies()[kind];
    if (tally.last_margin) {
      EXPECT_EQ(tally.last_margin->is_estimate, !allowed);
    }
    for (size_t i = 0; i < kPostResults.size(); ++i) {
      if (tally.results.at(i).total > 0) return kPostResults.at(i);
    }
    return "none";
  };
  EXPECT_EQ(result_of(Kind::kWinningPost, 9s), "on_time");
  EXPECT_EQ(result_of(Kind::kWinningPost, 11s), "nearly_late");
  EXPECT_EQ(result_of(Kind::kWinningPost, 20'001ms), "late");
  EXPECT_EQ(result_of(Kind::kWindowPost, 14min), "on_time");
  EXPECT_EQ(result_of(Kind::kWindowPost, 16min), "nearly_late");
  EXPECT_EQ(result_of(Kind::kWindowPost, 1min, Ending::kDone, 50s), "late");
  EXPECT_EQ(result_of(Kind::kWinningPost, 1s, Ending::kCancelled), "cancelled");
  for (const Ending ending : {Ending::kFailed, Ending::kTimedOut, Ending::kRefused}) {
    EXPECT_EQ(result_of(Kind::kWinningPost, 1s, ending), "lost");
  }
  EXPECT_EQ(result_of(Kind::kPorep, 1h, Ending::kTimedOut, 1h), "none");
}

}  // namespace
}  // namespace filprove::telemetry
