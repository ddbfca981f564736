// The history's file and the recorder that writes it, on good and bad disks.
#include <gmock/gmock.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <future>
#include <nlohmann/json.hpp>
#include <thread>

#include "base/file.h"
#include "support/eventually.h"
#include "support/toy_circuit.h"
#include "telemetry/card_watch.h"
#include "telemetry/expiry.h"
#include "telemetry/history/database.h"
#include "telemetry/history/kept_requests.h"
#include "telemetry/history/recorder.h"
#include "telemetry/history/writer.h"
#include "telemetry/made_up.h"
#include "telemetry/reports/questions.h"

namespace filprove::telemetry {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::ThrowsMessage;
using toy::eventually;

const WallTime kNoon = std::chrono::sys_days(2026y / 3 / 1) + 12h;

std::vector<std::string> ids(const std::vector<Entry>& entries) {
  std::vector<std::string> names;
  for (const Entry& entry : entries) names.push_back(entry.job);
  return names;
}

// A second in the queue and two on the card, ending now.
JobRecord record_of(const std::string& id, Ending ending = Ending::kDone) {
  JobRecord record{
      .job = id,
      .kind = filecoin::Kind::kWinningPost,
      .priority = "critical",
      .started_at = std::chrono::system_clock::now(),
      .start = Clock::now() - 3s,
      .ending = ending,
      .circuit = filecoin::CircuitId::parse("winning-32g"),
      .total = 3s,
      .used_derived_key = true,
      .key = {1000, 250, 500},
      .request = std::make_shared<filecoin::Request>(filecoin::Request{.vanilla_proof = id})};
  record.spans = {{{Phase::kQueue, kAllPartitions, record.start, 1s}, id, "host"},
                  {{Phase::kMsmH, 4, record.start + 1s, 2s, 4096}, id, "gpu0-urgent"}};
  if (ending != Ending::kDone) record.error = Error(Fault::kInput, "because of " + id);
  return record;
}

class History : public ::testing::Test {
 protected:
  std::unique_ptr<Recorder> start(const std::map<std::string, std::string>& cards = {}) {
    auto recorder = std::make_unique<Recorder>(options);
    recorder->start({{"build", "b"}}, cards, memory_budget);
    return recorder;
  }
  // Ends a job, and waits until it is stored or dropped.
  static void finish(Recorder& recorder, const JobRecord& record) {
    const auto settled = [&] {
      return recorder.status().recorded_jobs + recorder.status().dropped_jobs;
    };
    const uint64_t before = settled();
    recorder.job_ended(record);
    ASSERT_TRUE(eventually([&] { return settled() > before; }));
  }
  std::vector<std::string> listed(const JobFilter& filter = {}) {
    return ids(HistoryReader(state).list(filter));
  }
  Entry stored(const std::string& id) { return HistoryReader(state).find(id).value(); }

  toy::Folder folder;
  fs::path state = folder / "state";
  uint64_t memory_budget = 64 * kGiB;
  Recorder::Options options{
      state, {}, [](const filecoin::Request& request) { return request.vanilla_proof; }};
};

TEST_F(History, AJobComesBackAsItWasRecorded) {
  const JobRecord record = record_of("a");
  start()->job_ended(record);
  const Entry entry = stored("a");
  EXPECT_EQ(std::tie(entry.kind, entry.circuit, entry.priority, entry.outcome, entry.device),
            std::tuple("winning", "winning-32g", "critical", "done", "gpu0"));
  EXPECT_EQ(entry.started, wall_time(record.started_at));
  EXPECT_EQ(std::tie(entry.seconds, entry.working_seconds, entry.cold), std::tuple(3, 2, false));
  EXPECT_EQ(entry.phases, (Numbers{{"queue", 1}, {"msm_h", 2}}));
  EXPECT_EQ(entry.conditions,
            (Numbers{{"derived_key", 1}, {"key_on_device", 0.25}, {"key_in_memory", 0.5}}));
  EXPECT_EQ(entry.build(), "b");
  ASSERT_EQ(entry.spans.size(), 2);
  const JobSpan& span = entry.spans[1];
  EXPECT_TRUE(
      std::tie(span.phase, span.partition, span.start, span.duration, span.bytes, span.device) ==
      std::tuple(Phase::kMsmH, 4, Clock::time_point(1s), 2s, 4096U, "gpu0-urgent"));
}

TEST_F(History, LoadingTheKeyMakesAColdStart) {
  JobRecord record = record_of("a");
  record.spans[0].phase = Phase::kKeyLoad;
  EXPECT_FALSE(entry_of(record).comparable());
  record.spans[0].duration = 1ms;
  EXPECT_TRUE(entry_of(record).comparable());
}

TEST_F(History, IdsAndSearchesStayText) {
  const std::vector<std::string> odd = {
      "'; DROP TABLE jobs; --",    "100%", "a_c", "a\\c", "../../x",
      std::string("nul\0\xff", 5), "abc"};
  {
    const auto recorder = start();
    for (const std::string& id : odd) recorder->job_ended(record_of(id, Ending::kFailed));
  }
  for (const std::string& id : odd) {
    EXPECT_THAT(listed({.text = id}), ElementsAre(id));
    const fs::path kept = kept_request_path(state, stored(id));
    EXPECT_EQ(kept.parent_path(), state / "requests");
    EXPECT_EQ(read_file(kept), id);
  }
  EXPECT_THAT(listed({.text = "BECAUSE OF AB"}), ElementsAre("abc"));
}

TEST_F(History, FiltersCombine) {
  create_directories(state);
  std::vector<Entry> jobs;
  for (int i = 0; i < 6; ++i) {
    jobs.push_back(made_up_job(std::to_string(i), kNoon + (i * 1h), {{"ntt", i + 1}}));
    if (i % 2 == 1) jobs.back().circuit = "snap-32g";
    if (i >= 4) jobs.back().outcome = "timed_out";
  }
  HistoryWriter(state, {}, kNoon).add(jobs);
  EXPECT_THAT(listed({.limit = 2}), ElementsAre("5", "4"));
  EXPECT_THAT(listed({.period = {kNoon + 1h, kNoon + 3h}}), ElementsAre("2", "1"));
  EXPECT_THAT(listed({.outcome = "done", .circuit = "snap-32g"}), ElementsAre("3", "1"));
  EXPECT_THAT(listed({.circuit = "porep-32g", .least_seconds = 3}), ElementsAre("4", "2"));
}

TEST_F(History, AJobIsInterruptedOnlyOnceItsDaemonIsGone) {
  auto old = start();
  const JobRecord ends = record_of("ends");
  old->job_accepted(record_of("cut off"));
  old->job_parsed("cut off", filecoin::CircuitId::parse("winning-2k"), {});
  old->job_accepted(ends);
  finish(*old, record_of("cut off", Ending::kRefused));
  const auto successor = start();
  finish(*successor, record_of("new"));
  EXPECT_THAT(listed(), ElementsAre("new", "cut off"));
  EXPECT_THAT(listed({.outcome = "interrupted"}), IsEmpty());

  finish(*old, ends);
  old.reset();
  EXPECT_THAT(listed(), ElementsAre("new", "cut off", "cut off", "ends"));
  EXPECT_THAT(listed({.outcome = "interrupted", .circuit = "winning-2k"}), ElementsAre("cut off"));
  EXPECT_EQ(stored("ends").conditions.at("other_jobs"), 1);
}

TEST_F(History, TwoDaemonsThatStartTogetherLoseNothing) {
  const auto work = [&](const std::string& name) {
    const auto recorder = start();
    for (int i = 0; i < 300; ++i) {
      recorder->job_ended(record_of(name + std::to_string(i)));
      if (i % 100 == 99) eventually([&] { return recorder->status().recorded_jobs == i + 1U; });
    }
  };
  std::jthread(work, "a"), std::jthread(work, "b");
  EXPECT_EQ(listed({.limit = 1000}).size(), 600);
}

TEST_F(History, DaemonsThatStartInTheSameMicrosecondAreToldApart) {
  const auto begin = [&](const std::string& id) {
    auto store = std::make_unique<HistoryStore>(state, telemetry::Setup{}, kNoon);
    Entry job = made_up_job(id, kNoon, {});
    job.outcome = kInterrupted;
    store->with_writer([&](HistoryWriter& writer) { writer.add({&job, 1}); });
    return store;
  };
  const auto first = begin("first");
  auto second = begin("second");
  const auto third = begin("third");
  EXPECT_THAT(listed({.outcome = "interrupted"}), IsEmpty());
  second.reset();
  EXPECT_THAT(listed({.outcome = "interrupted"}), ElementsAre("second"));
}

TEST_F(History, ItIsBoundedByAgeAndSize) {
  create_directories(state);
  {
    HistoryWriter writer(state, {}, kNoon);
    std::vector<Entry> jobs;
    for (int i = 0; i < 6000; ++i) {
      jobs.push_back(
          made_up_job(std::to_string(i), kNoon + (i * 1min), {{"ntt", 1}, {"msm_h", 2}}));
    }
    writer.add(jobs);
    while (writer.prune(kNoon + 1000min, kGiB)) {
    }
    EXPECT_EQ(listed({.limit = 9000}).back(), "1000");
    while (writer.prune(kNoon, 512 * kKiB)) {
    }
  }
  EXPECT_LE(file_size(history_file(state)), 512 * kKiB);
  const std::vector<std::string> left = listed({.limit = 9000});
  EXPECT_GT(left.size(), 1000);
  EXPECT_EQ(left.front(), "5999");
  EXPECT_EQ(left.back(), std::to_string(6000 - left.size()));
  Database database(state, Access::kRead);
  EXPECT_EQ(database.run("SELECT count(*) FROM spans"), 2 * left.size());
  EXPECT_EQ(database.run("SELECT count(*) FROM origins"), left.size());
  EXPECT_EQ(database.run("SELECT count(*) FROM card_times"), left.size());
}

TEST(Expiry, WaitsUntilTheWallClockHasKeptPaceForAnHour) {
  Expiry expiry(std::chrono::days(90));
  const Clock::time_point start = Clock::now();
  const auto cutoff = [&](auto passed, std::chrono::days ahead) {
    return expiry.cutoff(kNoon + passed + ahead, start + passed);
  };
  const std::chrono::days right{0};
  const std::chrono::days wrong{400};
  EXPECT_EQ(cutoff(0s, wrong), WallTime::min());
  EXPECT_EQ(cutoff(2s, right), WallTime::min());
  EXPECT_EQ(cutoff(2h, right), kNoon + 2h - std::chrono::days(90));
  EXPECT_EQ(cutoff(3h, wrong), WallTime::min());
  EXPECT_EQ(cutoff(3h + 2s, wrong), WallTime::min());
  EXPECT_EQ(cutoff(4h, right), WallTime::min());
  EXPECT_EQ(cutoff(5h, right), kNoon + 5h - std::chrono::days(90));
}

// To a daemon that starts with its clock 400 days ahead, this is how the history looks.
TEST_F(History, JobsThatSeemOldAtTheStartAreKeptUntilTheClockIsBelieved) {
  JobRecord record = record_of("old", Ending::kFailed);
  record.started_at -= std::chrono::days(400);
  start()->job_ended(record);
  start()->job_ended(record_of("new", Ending::kFailed));
  EXPECT_THAT(listed(), ElementsAre("new", "old"));
  EXPECT_TRUE(has_kept_request(state, stored("old")));

  options.settings.max_age = 100ms;
  const auto recorder = start();
  EXPECT_TRUE(eventually([&] {
    finish(*recorder, record_of("wakes it"));
    return listed({.text = "old"}).empty();
  }));
}

TEST_F(History, FilesThatAreEmptiedCostOnlyWhatTheyHeld) {
  const auto recorder = start();
  finish(*recorder, record_of("before"));
  {
    HistoryReader open_meanwhile(state);
    fs::resize_file(state / "history.db-shm", 0);
    EXPECT_THAT(ids(open_meanwhile.list({})), ElementsAre("before"));
  }
  finish(*recorder, record_of("between"));
  EXPECT_THAT(listed(), ElementsAre("between", "before"));

  for (const char* name : {"history.db", "history.db-wal", "history.db-shm"}) {
    fs::resize_file(state / name, 0);
  }
  finish(*recorder, record_of("after"));
  EXPECT_THAT(listed(), ElementsAre("after"));
  EXPECT_EQ(recorder->status().problem, "");
}

TEST_F(History, TheReleaseBeforeCanReadAndWriteTheSameFile) {
  start()->job_ended(record_of("old"));
  Database earlier(state, Access::kWrite);
  earlier.connection().exec(
      "DROP TRIGGER details_go_with_their_job; DROP TABLE origins; DROP TABLE posts; "
      "DROP TABLE card_times");
  EXPECT_THAT(listed(), ElementsAre("old"));
  EXPECT_THAT(listed({.sector = 7}), IsEmpty());
  EXPECT_EQ(HistoryReader(state).summary({}, wall_now()).work["winning-32g"].outcomes["done"], 1);

  JobRecord record = record_of("new");
  record.origin.sectors = {7};
  start()->job_ended(record);
  EXPECT_THAT(listed({.sector = 7}), ElementsAre("new"));
  EXPECT_EQ(stored("old").spans.size(), 2);
  // As that release stores a job.
  earlier.run(
      "INSERT INTO jobs VALUES (NULL, 'rolled back', 'porep', '', 'normal', 'failed', '', '', 1, "
      "0, "
      "0, 0, 0, '', '', '', 1, 1, NULL)");
  EXPECT_EQ(earlier.run("PRAGMA user_version"), 1);
  EXPECT_THAT(listed(), ElementsAre("new", "old", "rolled back"));
}

TEST_F(History, ACallThatEndsUnadmittedLeavesTheJobWithItsIdAlone) {
  {
    const auto recorder = start();
    recorder->job_accepted(record_of("same"));
    JobRecord call = record_of("same", Ending::kTimedOut);
    call.accepted = false;
    call.request = nullptr;
    finish(*recorder, call);
    recorder->job_parsed("same", filecoin::CircuitId::parse("winning-2k"), {});
    EXPECT_EQ(recorder->status().dropped_requests, 0);
  }
  EXPECT_THAT(listed({.outcome = "timed_out"}), ElementsAre("same"));
  EXPECT_THAT(listed({.outcome = "interrupted", .circuit = "winning-2k"}), ElementsAre("same"));
}

TEST_F(History, APostThatWasCutOffIsFoundOnceByALaterDaemon) {
  const auto found_by = [](Recorder& recorder) {
    finish(recorder, record_of("other"));
    return recorder.status().interrupted_posts["winning"].total;
  };
  auto first = start();
  JobRecord post = record_of("cut off");
  post.origin = {"lotus 10.0.0.7", 1000, {4}};
  first->job_accepted(post);
  JobRecord sealing = record_of("sealing");
  sealing.kind = filecoin::Kind::kPorep;
  first->job_accepted(sealing);
  EXPECT_EQ(found_by(*first), 0);
  const auto second = start();
  EXPECT_EQ(found_by(*second), 0);
  first.reset();
  EXPECT_EQ(found_by(*second), 1);
  EXPECT_EQ(second->status().interrupted_posts.size(), 1);
  EXPECT_EQ(found_by(*start()), 0);
  const Entry entry = stored("cut off");
  EXPECT_EQ(std::tie(entry.caller, entry.miner), std::tuple("lotus 10.0.0.7", 1000U));
  EXPECT_THAT(entry.sectors, ElementsAre(4));
  EXPECT_FALSE(entry.margin());
}

TEST_F(History, ALaterFormatIsLeftAlone) {
  start().reset();
  Database(state, Access::kWrite).connection().exec("PRAGMA user_version = 2");
  const std::string before = read_file(history_file(state));
  const auto recorder = start();
  finish(*recorder, record_of("a"));
  EXPECT_EQ(recorder->status().dropped_jobs, 1);
  EXPECT_THAT(recorder->status().problem, HasSubstr("version 2"));
  EXPECT_THAT([&] { listed(); }, ThrowsMessage<Error>(HasSubstr("version 2")));
  EXPECT_EQ(read_file(history_file(state)), before);
}

TEST_F(History, ADamagedFileIsSetAside) {
  start()->job_ended(record_of("lost"));
  const std::string whole = read_file(history_file(state));
  // First the header, and then all but the first page.
  for (const size_t intact : {0, 4096}) {
    const std::string damaged = whole.substr(0, intact) + std::string(whole.size() - intact, 'x');
    write_file(history_file(state), damaged);
    EXPECT_THAT([&] { answer({"/jobs"}, state); }, ThrowsMessage<Error>(HasSubstr("history.db")));
    start()->job_ended(record_of("new"));
    EXPECT_THAT(listed(), ElementsAre("new"));
    EXPECT_EQ(read_file(state / "history.db.damaged"), damaged);
  }
}

TEST_F(History, AFolderThatCannotBeMadeOrIsRemovedIsTriedAgain) {
  write_file(state, "a file is in the way");
  const auto recorder = start();
  finish(*recorder, record_of("dropped"));
  EXPECT_EQ(recorder->status().dropped_jobs, 1);
  EXPECT_THAT(recorder->status().problem, HasSubstr("folder"));
  for (const char* removed : {"", "", "history.db"}) {
    remove_all(*removed != '\0' ? state / removed : state);
    finish(*recorder, record_of("kept"));
    EXPECT_THAT(listed(), ElementsAre("kept"));
    EXPECT_EQ(recorder->status().problem, "");
  }
}

TEST_F(History, AFullDiskDropsJobsUntilThereIsRoom) {
  const auto recorder = start();
  finish(*recorder, record_of("before"));
  rlimit usual{};
  getrlimit(RLIMIT_FSIZE, &usual);
  const rlimit full{1, usual.rlim_max};
  std::signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &full);
  finish(*recorder, record_of("dropped"));
  setrlimit(RLIMIT_FSIZE, &usual);
  EXPECT_EQ(recorder->status().dropped_jobs, 1);
  EXPECT_NE(recorder->status().problem, "");
  finish(*recorder, record_of("after"));
  EXPECT_THAT(listed(), ElementsAre("after", "before"));
}

TEST_F(History, AReadOnlyFolderDropsJobsAndCanStillBeRead) {
  start()->job_ended(record_of("before"));
  for (const auto& file : fs::directory_iterator(state)) chmod(file.path().c_str(), 0444);
  chmod(state.c_str(), 0555);
  chmod(state.parent_path().c_str(), 0755);
  const uid_t self = geteuid();
  if (self == 0 && seteuid(65534) != 0) GTEST_SKIP() << "root ignores permissions";
  {
    const auto recorder = start();
    finish(*recorder, record_of("dropped"));
    EXPECT_EQ(recorder->status().dropped_jobs, 1);
    EXPECT_THAT(recorder->status().problem, HasSubstr("Permission denied"));
    EXPECT_THAT(listed(), ElementsAre("before"));
  }
  ASSERT_EQ(seteuid(self), 0);
  chmod(state.c_str(), 0700);
}

TEST_F(History, JobsWaitInBoundedMemoryWhileTheFileIsLocked) {
  constexpr uint64_t kJobs = 10'000;
  const auto recorder = start();
  finish(*recorder, record_of("first"));
  {
    Database other(state, Access::kWrite);
    const auto holds_the_lock = other.transaction();
    for (uint64_t i = 1; i < kJobs; ++i) recorder->job_ended(record_of("", Ending::kRefused));
    std::this_thread::sleep_for(1500ms);  // past one wait for the lock
    EXPECT_EQ(recorder->status().recorded_jobs, 1);
  }
  const uint64_t dropped = recorder->status().dropped_jobs;
  EXPECT_GT(dropped, 0);
  EXPECT_LT(dropped, kJobs / 2);
  EXPECT_TRUE(eventually([&] { return recorder->status().recorded_jobs == kJobs - dropped; }));
}

TEST_F(History, AStalledWriteHoldsUpNeitherJobsNorTheExit) {
  std::promise<void> answers;
  const auto stalled = std::make_shared<std::atomic<bool>>();
  options.encode_request = [stalled,
                            answer = answers.get_future().share()](const auto&) -> std::string {
    *stalled = true;
    answer.wait();
    fail(Fault::kMachine, "too late");
  };
  auto recorder = start();
  finish(*recorder, record_of("a", Ending::kFailed));
  ASSERT_TRUE(eventually([&] { return stalled->load(); }));
  finish(*recorder, record_of("b"));
  recorder.reset();
  EXPECT_THAT(listed(), ElementsAre("b", "a"));
  answers.set_value();
}

TEST_F(History, RequestsOfFailedAndSlowJobsAreKeptForTheOwnerWithinTheLimit) {
  options.settings.max_request_bytes = 25;
  {
    const auto recorder = start();
    recorder->job_ended(record_of("pushed out", Ending::kFailed));
    for (int i = 0; i < 5; ++i) recorder->job_ended(record_of("usual"));
    JobRecord slow = record_of("slow");
    slow.spans[1].duration = 3s;
    recorder->job_ended(slow);
    recorder->job_ended(record_of("cancelled", Ending::kCancelled));
    recorder->job_ended(record_of("timed out", Ending::kTimedOut));
    recorder->job_ended(record_of("failed", Ending::kFailed));
    recorder->job_ended(record_of("larger than the whole of the limit", Ending::kFailed));
    EXPECT_TRUE(eventually([&] { return recorder->status().dropped_requests == 1; }));
  }
  std::vector<std::string> kept;
  for (const auto& file : fs::directory_iterator(state / "requests")) {
    kept.push_back(read_file(file));
    EXPECT_EQ(file.status().permissions(), fs::perms::owner_read | fs::perms::owner_write);
  }
  EXPECT_THAT(kept, testing::UnorderedElementsAre("slow", "timed out", "failed"));
  EXPECT_EQ(status(state / "requests").permissions(), fs::perms::owner_all);

  options.settings.keep_requests = false;
  start()->job_ended(record_of("off", Ending::kFailed));
  EXPECT_FALSE(has_kept_request(state, stored("off")));
}

TEST_F(History, RequestsWaitForTheDiskWithinASixteenthOfTheMemoryBudget) {
  memory_budget = 16 * (2500 * kKiB);
  std::promise<void> answers;
  options.encode_request = [answer = answers.get_future().share()](const auto&) {
    answer.wait();
    return "request";
  };
  auto recorder = start();
  for (const char* id : {"a", "b", "c", "d", "e"}) {
    JobRecord record = record_of(id, Ending::kFailed);
    record.request = std::make_shared<filecoin::Request>(
        filecoin::Request{.vanilla_proof = std::string(1000 * kKiB, 'x')});
    finish(*recorder, record);
  }
  EXPECT_EQ(recorder->status().dropped_requests, 3);
  answers.set_value();
  recorder.reset();
  EXPECT_TRUE(has_kept_request(state, stored("b")));
  EXPECT_FALSE(has_kept_request(state, stored("c")));
}

TEST_F(History, TheCardsConditionComesFromNvmlIfItIsThere) {
  const auto conditions_of_a_job = [&](const char* address) {
    const auto recorder = start({{"gpu0", address}});
    recorder->job_accepted(record_of("keeps the card under watch"));
    // The first reading comes from another thread.
    const bool expects_reading = options.nvml_library == FAKE_NVML;
    eventually([&] {
      finish(*recorder, record_of("a"));
      return !expects_reading || stored("a").conditions.contains(condition::kClock);
    });
    Numbers conditions = stored("a").conditions;
    std::erase_if(conditions,
                  [](const auto& each) { return each.first.find("key") != std::string::npos; });
    return conditions;
  };
  options.nvml_library = folder / "no-such-library.so";
  EXPECT_THAT(conditions_of_a_job("00000000:17:00.0"), IsEmpty());

  options.nvml_library = FAKE_NVML;
  EXPECT_THAT(Nvml(FAKE_NVML).read("00000000:18:00.0"), IsEmpty());
  EXPECT_EQ(conditions_of_a_job("00000000:17:00.0"), (Numbers{{"clock_mhz", 1980},
                                                              {"link_width", 16},
                                                              {"power_throttle", 0},
                                                              {"heat_throttle", 0},
                                                              {"other_programs", 0},
                                                              {"others_load", 0}}));
  setenv("FAKE_NVML_BUSY", "1", 1);
  EXPECT_EQ(conditions_of_a_job("00000000:17:00.0"), (Numbers{{"clock_mhz", 1200},
                                                              {"link_width", 4},
                                                              {"power_throttle", 0},
                                                              {"heat_throttle", 1},
                                                              {"other_programs", 1},
                                                              {"others_load", 0.55}}));
  unsetenv("FAKE_NVML_BUSY");
  EXPECT_EQ(stored("a").setup.at("driver"), "580.1");
}

TEST(CardLog, SumsUpTheReadingsOfAJobsTimeAndCards) {
  const Clock::time_point start(1h);
  const auto reading = [](double clock, double width) {
    return Numbers{{"clock_mhz", clock}, {"link_width", width}};
  };
  CardLog log;
  log.add("gpu1", start - 5s, reading(300, 1));
  log.add("gpu1", start + 1s, reading(1000, 8));
  log.add("gpu1", start + 2s, reading(2000, 16));
  log.add("gpu1", start + 9s, reading(300, 1));
  log.add("gpu10", start + 1s, reading(1700, 4));
  EXPECT_EQ(log.during("gpu1", start, start + 3s), reading(1500, 16));
  EXPECT_EQ(log.during("gpu1+gpu10", start, start + 3s), reading(1500, 4));
  EXPECT_EQ(log.during("gpu1", start + 2100ms, start + 2150ms), reading(2000, 16));
  EXPECT_THAT(log.during("gpu1", start + 5s, start + 6s), IsEmpty());
}

TEST(WallTime, IsReadAsPeopleWriteIt) {
  EXPECT_EQ(rfc3339(kNoon + 250ms), "2026-03-01T12:00:00.250000Z");
  for (const char* text :
       {"2026-03-01T12:00:00.000000Z", "2026-03-01 14:00:00+02:00", "2d", "48h"}) {
    EXPECT_EQ(parse_wall_time(text, kNoon + 48h), kNoon) << text;
  }
  EXPECT_EQ(local_time(parse_wall_time("2026-03-01", kNoon)), "2026-03-01 00:00:00");
  EXPECT_EQ(local_time(parse_wall_time("2026-03-01T23:15", kNoon)), "2026-03-01 23:15:00");
  for (const char* text :
       {"", "2026", "yesterday", "2026-02-30", "-5m", "3 weeks", "infinite-past"}) {
    EXPECT_THROW(parse_wall_time(text, kNoon), Error) << text;
  }
}

}  // namespace
}  // namespace filprove::telemetry
