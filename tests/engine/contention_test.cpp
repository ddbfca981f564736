// Jobs that compete: for room in the queue, for the urgent lane, and with other programs for a
// card.
#include "base/bytes.h"
#include "engine/rig.h"

namespace filprove::toy {
namespace {

using engine::Admission;
using engine::Intake;
using engine::Priority;
using engine::Ticket;
using engine::Wait;
using testing::HasSubstr;

// An application, and what has come of it.
struct Applicant {
  Applicant(engine::Engine& engine, Kind kind, uint64_t bytes = 0, Wait wait = Wait::kLimited)
      : admission(engine.admit({kind, bytes, "applicant", wait})) {
    admission.when_decided([told = answer](const std::optional<Error>& refusal) {
      told->text = refusal ? refusal->what() : "granted";
      told->is_given = true;
    });
  }

  [[nodiscard]] std::string state() const { return answer->is_given ? answer->text : "waiting"; }

  struct Answer {
    std::string text;
    std::atomic<bool> is_given = false;
  };
  std::shared_ptr<Answer> answer = std::make_shared<Answer>();
  Admission admission;
};

using Admitting = Rig;

TEST_F(Admitting, CallersWaitInOrderForMemoryAndLeavePostItsOwn) {
  settings.memory_budget = kGiB;
  start();
  Applicant first(*engine, Kind::kPorep, 59 * kMiB);
  Applicant second(*engine, Kind::kPorep, 59 * kMiB);
  Applicant small(*engine, Kind::kSnap, kKiB);
  const Applicant window(*engine, Kind::kWindowPost, 59 * kMiB);
  const Applicant oversized_block(*engine, Kind::kWinningPost, 59 * kMiB);
  const Applicant block(*engine, Kind::kWinningPost, 164 * kKiB);
  EXPECT_EQ(first.state(), "granted");
  EXPECT_EQ(second.state(), "waiting");
  EXPECT_EQ(small.state(), "waiting");
  EXPECT_EQ(window.state(), "granted");
  EXPECT_EQ(oversized_block.state(), "waiting");
  EXPECT_EQ(block.state(), "granted");
  EXPECT_EQ(engine->status().memory.request_bytes, (118 * kMiB) + (164 * kKiB));
  EXPECT_EQ(engine->status().total().waiting, 3);

  EXPECT_TRUE(proves(engine->submit(job(kPorep, "a"), std::move(first.admission)).wait().proof, 1));
  EXPECT_EQ(second.state(), "granted");
  EXPECT_EQ(small.state(), "granted");
  EXPECT_EQ(engine->status().total().refused, 0);
}

TEST_F(Admitting, WaitingEndsAtItsLimits) {
  settings.max_sealing_jobs = 1;
  settings.max_waiting_calls = 1;
  settings.max_wait = std::chrono::milliseconds(500);
  start();
  const Applicant holder(*engine, Kind::kPorep);
  const Applicant waiter(*engine, Kind::kPorep);
  EXPECT_THAT(Applicant(*engine, Kind::kSnap).state(), HasSubstr("queue.max_waiting_calls"));
  EXPECT_THAT(Applicant(*engine, Kind::kSnap, 0, Wait::kNever).state(), HasSubstr("is full"));
  const Applicant patient(*engine, Kind::kPorep, 0, Wait::kUnlimited);
  EXPECT_TRUE(eventually([&] { return waiter.state() != "waiting"; }));
  EXPECT_THAT(waiter.state(), HasSubstr("(queue.max_wait)"));
  EXPECT_EQ(patient.state(), "waiting");
  EXPECT_EQ(engine->status().total().refused, 3);
}

TEST_F(Admitting, ADrainHoldsSealingBackAndGoesOnTakingPost) {
  start();
  engine->restrict_to(Intake::kPostFirst);
  const Applicant sealing(*engine, Kind::kSnap);
  EXPECT_EQ(sealing.state(), "waiting");
  EXPECT_THAT([&] { engine->submit(job(kPorep, "a")); }, FailsWith(Fault::kMachine, "shutting"));
  engine->restrict_to(Intake::kPostOnly);
  EXPECT_THAT(sealing.state(), HasSubstr("shutting down"));

  const Ticket window = hold(job(kWindow, "b"));
  engine->cancel_sealing();
  gpu[0].step_gate.open();
  EXPECT_TRUE(proves(window.wait().proof, 1));
  EXPECT_TRUE(proves(engine->prove(job(kWinning, "c")).proof, 1));
}

TEST_F(Admitting, ADrainServesTheCallsThatWaitedBeforeIt) {
  settings.max_sealing_jobs = 1;
  start();
  Applicant holder(*engine, Kind::kPorep);
  const Applicant earlier(*engine, Kind::kPorep);
  engine->pause_sealing(true);
  EXPECT_THAT(Applicant(*engine, Kind::kSnap).state(), HasSubstr("drain --undo"));
  EXPECT_THAT(engine->status().unready(), HasSubstr("draining"));
  EXPECT_TRUE(proves(engine->prove(job(kWindow, "window")).proof, 1));
  engine->restrict_to(Intake::kPostFirst);
  holder.admission = {};
  EXPECT_EQ(earlier.state(), "granted");
}

TEST_F(Admitting, ACallsWaitShowsInStatusAndCountsInItsTime) {
  settings.max_sealing_jobs = 1;
  start();
  Applicant holder(*engine, Kind::kPorep);
  Applicant waiter(*engine, Kind::kPorep);
  const Clock::time_point while_waiting = Clock::now();
  ASSERT_EQ(engine->status().calls.size(), 1);
  EXPECT_THAT(engine->status().calls[0].reason, HasSubstr("queue.max_sealing_jobs"));
  holder.admission = {};
  const Clock::time_point granted = Clock::now();
  const engine::Outcome outcome =
      engine->submit(job(kPorep, "a"), std::move(waiter.admission)).wait();
  EXPECT_LT(outcome.start, while_waiting);
  EXPECT_GE(outcome.queue_time(), granted - while_waiting);
}

using UrgentLane = Rig;

TEST_F(UrgentLane, IsForWinningPostWhateverThePriorities) {
  start();
  std::vector<Ticket> others = {hold(job(kWindow, "critical", 1, Priority::kCritical))};
  while (others.size() < 5) {
    others.push_back(engine->submit(job(kWindow, "critical", 1, Priority::kCritical)));
  }
  EXPECT_TRUE(proves(engine->prove(job(kWinning, "block", 2, Priority::kLow)).proof, 2));
  EXPECT_EQ(gpu[0].steps, 0);
  EXPECT_EQ(urgent[0].steps, 2);
}

class SharedCard : public Rig {
 public:
  [[nodiscard]] std::string wait_of(const Ticket& ticket) const {
    std::string reason;
    eventually([&] {
      for (const engine::JobStatus& status : engine->status().jobs) {
        if (status.id == ticket.id()) reason = status.waiting_for;
      }
      return !reason.empty();
    });
    return reason;
  }
};

TEST_F(SharedCard, AJobWaitsForTheMemoryAndSaysSo) {
  start();
  gpu[0].is_full = true;
  const Ticket window = engine->submit(job(kWindow, "window"));
  const Ticket cancelled = engine->submit(job(kWindow, "cancelled"));
  EXPECT_THAT(wait_of(window), HasSubstr("memory on gpu0, which another program holds: no room"));
  EXPECT_TRUE(proves(engine->prove(job(kWinning, "block")).proof, 1));
  cancelled.cancel();
  EXPECT_TRUE(cancelled.wait().cancelled());
  gpu[0].is_full = false;
  EXPECT_TRUE(proves(window.wait().proof, 1));
  EXPECT_EQ(engine->status().devices[0].problem, "");
}

TEST_F(SharedCard, TheWaitHasALimit) {
  settings.max_wait = std::chrono::milliseconds(100);
  start();
  gpu[0].is_full = true;
  EXPECT_THAT([&] { engine->prove(job(kWindow, "a")); },
              FailsWith(Fault::kResource, "(queue.max_wait) for memory on gpu0"));
}

TEST_F(SharedCard, JobsMoveAwayFromAFullCardAndComeBack) {
  settings.max_wait = {};
  start(2);
  gpu[0].is_full = true;
  for (int i = 0; i < 3; ++i) {
    EXPECT_TRUE(proves(engine->prove(job(kTenPartitions, "a")).proof, 1, 10));
  }
  EXPECT_EQ(gpu[0].steps, 0);
  gpu[0].is_full = false;
  gpu[1].is_full = true;
  EXPECT_TRUE(proves(engine->prove(job(kTenPartitions, "b")).proof, 1, 10));
}

TEST_F(SharedCard, TheMainLaneGivesItsMemoryToAWinningPost) {
  start();
  engine->prove(job(kPorep, "a"));
  ASSERT_TRUE(gpu[0].has_scratch);
  urgent[0].is_full = true;
  const Ticket block = engine->submit(job(kWinning, "block"));
  EXPECT_TRUE(eventually([&] { return !gpu[0].has_scratch && gpu[0].key_bytes == 0; }));
  urgent[0].is_full = false;
  EXPECT_TRUE(proves(block.wait().proof, 1));
}

TEST_F(SharedCard, AReserveIsTakenAtTheStartAndOutlastsIdleRelease) {
  settings.reserve_for_post = true;
  settings.idle_release = std::chrono::milliseconds(20);
  gpu[0].scratch_bytes = 100;
  start();
  EXPECT_TRUE(eventually([&] { return gpu[0].reserved_bytes == 100; }));
  engine->prove(job(kPorep, "a"));
  EXPECT_TRUE(eventually([&] { return gpu[0].key_bytes == 0; }));
  engine.reset();
  EXPECT_FALSE(gpu[0].gave_up_scratch);
}

TEST_F(SharedCard, OnlyAFullCardIsBlamedOnAnotherProgram) {
  start();
  gpu[0].lacks_a_plan = true;
  const engine::Outcome outcome = engine->submit(job(kWindow, "a")).wait();
  ASSERT_TRUE(outcome.error);
  EXPECT_STREQ(outcome.error->what(), "no plan fits");
}

TEST_F(SharedCard, AnotherDaemonGetsTheCardFromSealingButNotFromPost) {
  start();
  const Ticket sealing = hold(job(kTenPartitions, "sealing"));
  engine->make_way(true);
  ASSERT_TRUE(eventually([&] { return gpu[0].gave_up_scratch && gpu[0].key_bytes == 0; }));
  gpu[0].step_gate.open();
  EXPECT_TRUE(proves(engine->prove(job(kWindow, "window")).proof, 1));
  EXPECT_EQ(engine->status().jobs.at(0).steps_done, 0);
  EXPECT_THAT(engine->status().jobs.at(0).reason, HasSubstr("another daemon"));
  engine->make_way(false);
  EXPECT_TRUE(proves(sealing.wait().proof, 1, 10));
}

cuda::Survey two_cards() {
  return {.has_driver = true,
          .cards = {{0, "a", 8 * kGiB, 90, "", "00000000:1A:00.0", "GPU-12ab5678-0000"},
                    {1, "b", 8 * kGiB, 90, "", "00000000:CB:00.0", "GPU-12cd5678-0000"}}};
}

TEST_F(SharedCard, ACardThatCannotBeOpenedJoinsLater) {
  settings.stall_timeout = {};
  settings.watch_keys = true;
  settings.card_retry = std::chrono::milliseconds(20);
  std::atomic<int> busy_below = 2;
  const auto open = [&](const cuda::Options& card) {
    if (card.ordinal < busy_below) fail(Fault::kDevice, "it is in exclusive mode");
    return std::move(devices(2)[card.ordinal]);
  };
  const auto open_all = [&] {
    return engine::open_cards(engine::choose_cards({}, two_cards()), two_cards(), open);
  };
  EXPECT_THAT(open_all, FailsWith(Fault::kDevice, "exclusive mode"));

  busy_below = 1;
  engine.emplace(settings, open_all(), telemetry::Observers{this}, catalog());
  EXPECT_TRUE(proves(engine->prove(job(kWindow, "a")).proof, 1));
  const auto late = [&] { return engine->status().devices.back(); };
  EXPECT_THAT(late().problem, HasSubstr("gpu0 is not open yet: it is in exclusive mode"));
  EXPECT_EQ(late().pci_address, "00000000:1A:00.0");

  busy_below = 0;
  ASSERT_TRUE(eventually([&] { return late().problem.empty(); }));
  EXPECT_TRUE(eventually([&] { return urgent[0].key_bytes > 0; }));
  gpu[1].is_full = true;
  EXPECT_TRUE(proves(engine->prove(job(kWindow, "b")).proof, 1));
  EXPECT_EQ(gpu[0].steps, 2);
  engine.reset();
}

TEST(Cards, AreNamedAsNvidiaSmiOrLspciDoes) {
  const auto chosen = [](const char* name) {
    return engine::choose_cards({.names = {name}}, two_cards()).at(0).ordinal;
  };
  for (const char* name :
       {"00000000:CB:00.0", "0000:cb:00.0", "cb:00.0", "GPU-12cd5678-0000", "GPU-12CD"}) {
    EXPECT_EQ(chosen(name), 1) << name;
  }
  EXPECT_THAT([&] { chosen("GPU-12"); }, FailsWith(Fault::kUsage, "more than one GPU"));
  EXPECT_THAT([&] { chosen("b:00.0"); }, FailsWith(Fault::kUsage, "GPU 1 is 00000000:CB:00.0"));
}

using ColdKey = Rig;

TEST_F(ColdKey, JobsThatWaitForItLetOthersGoAhead) {
  Gate compiling;
  engine::Catalog slow = catalog();
  slow.keys.compiled_circuit = [&](CircuitId id) {
    if (id == kSnap) compiling.pass(no_work);
    return tiny_key().circuit;
  };
  engine.emplace(settings, devices(), telemetry::Observers{this}, slow);
  engine->prove(job(kPorep, "opens its key"));
  compiling.shut();
  const std::array cold = {engine->submit(job(kSnap, "a")), engine->submit(job(kSnap, "b"))};
  EXPECT_TRUE(eventually([&] { return compiling.waiting() > 0; }));
  EXPECT_TRUE(proves(engine->prove(job(kPorep, "hot")).proof, 1));
  compiling.open();
  for (const Ticket& ticket : cold) EXPECT_TRUE(proves(ticket.wait().proof, 1));
  engine.reset();
}

}  // namespace
}  // namespace filprove::toy
