// The order of jobs, their names, limits, cancellation and spans.
#include <nlohmann/json.hpp>

#include "engine/rig.h"
#include "telemetry/trace.h"

namespace filprove::toy {
namespace {

using engine::Outcome;
using engine::Priority;
using engine::Stage;
using engine::Ticket;
using testing::ElementsAre;
using Scheduling = Rig;

// The jobs in the order in which they first had the first GPU.
std::vector<std::string> served(const engine::Engine& engine) {
  std::vector<std::string> jobs;
  for (const engine::JobSpan& span : engine.timeline().spans) {
    if (span.phase != Phase::kUpload || span.device != "gpu0") continue;
    if (jobs.empty() || jobs.back() != span.job) jobs.push_back(span.job);
  }
  return jobs;
}

TEST_F(Scheduling, ProvesEveryPartitionAndRecordsEveryPhase) {
  start();
  const Outcome outcome = engine->prove(job(kTenPartitions, "a", 5));
  EXPECT_TRUE(proves(outcome.proof, 5, 10));
  std::map<Phase, std::set<int>> partitions;
  for (const engine::JobSpan& span : outcome.spans) {
    partitions[span.phase].insert(span.partition);
    EXPECT_EQ(span.job, "a");
    EXPECT_GE(span.start, outcome.start);
    EXPECT_LE(span.start + span.duration, outcome.start + outcome.total);
  }
  EXPECT_EQ(partitions.size(), kProofPhases);
  EXPECT_EQ(partitions[Phase::kWitness].size(), 10);
  EXPECT_EQ(partitions[Phase::kMsmH].size(), 10);
  EXPECT_EQ(engine->timeline().spans.size(), outcome.spans.size());
  EXPECT_TRUE(engine->timeline(engine->timeline().next).spans.empty());
}

TEST_F(Scheduling, ServesByPriorityThenArrivalAndYieldsBetweenSteps) {
  settings.lookahead = 10;
  start();
  std::vector<Ticket> tickets = {hold(job(kPorep, "running", 1, Priority::kLow))};
  for (const auto& [name, priority] : {std::pair("low", Priority::kLow),
                                       {"normal 1", Priority::kDefault},
                                       {"high", Priority::kHigh},
                                       {"normal 2", Priority::kNormal}}) {
    tickets.push_back(engine->submit(job(kPorep, name, 1, priority)));
  }
  tickets.push_back(engine->submit(job(kWindow, "window")));
  EXPECT_EQ(tickets.back().position(), 1);
  // Their steps are with the dispatcher once they have derived their public inputs.
  ASSERT_TRUE(eventually([&] {
    return std::ranges::count(engine->timeline().spans, Phase::kVerify, &Span::phase) == 6;
  }));
  gpu[0].step_gate.open();
  for (const Ticket& ticket : tickets) EXPECT_TRUE(proves(ticket.wait().proof, 1));
  EXPECT_THAT(served(*engine),
              ElementsAre("running", "high", "window", "normal 1", "normal 2", "running", "low"));
}

TEST_F(Scheduling, PreparesTheNextJobDuringThisOneAndNoMore) {
  start();
  const Ticket first = hold(job(kPorep, "first"));
  const Ticket second = engine->submit(job(kPorep, "second"));
  const Ticket third = engine->submit(job(kPorep, "third"));
  ASSERT_TRUE(reaches(second, Stage::kProving));
  ASSERT_TRUE(reaches(third, Stage::kQueued));
  // Those places in line do not hold up a job of higher priority.
  const Ticket window = engine->submit(job(kWindow, "window"));
  ASSERT_TRUE(reaches(window, Stage::kProving));
  EXPECT_EQ(engine->status().counts[Kind::kPorep].pending, 1);
  EXPECT_EQ(engine->status().counts[Kind::kPorep].in_progress, 2);

  const Clock::time_point while_waiting = Clock::now();
  gpu[0].step_gate.open();
  EXPECT_TRUE(std::ranges::any_of(third.wait().spans, [&](const Span& span) {
    return span.phase == Phase::kQueue && span.start + span.duration > while_waiting;
  }));
}

TEST_F(Scheduling, ADeviceStartsBeforeTheLastWitnessIsMade) {
  last_witness.shut();
  start();
  const Ticket ticket = engine->submit(job(kTenPartitions, "a"));
  ASSERT_TRUE(eventually([&] { return last_witness.waiting() == 1 && gpu[0].steps > 0; }));
  last_witness.open();
  EXPECT_TRUE(proves(ticket.wait().proof, 1, 10));
}

TEST_F(Scheduling, ProvesWinningPostWhileTheQueueIsFullOfPorep) {
  settings.max_sealing_jobs = 4;
  start();
  std::vector<Ticket> sealing = {hold(job(kTenPartitions, "porep"))};
  while (sealing.size() < 4) sealing.push_back(engine->submit(job(kTenPartitions, "porep")));
  EXPECT_THAT([&] { engine->submit(job(kSnap, "one more", 1, Priority::kCritical)); },
              FailsWith(Fault::kResource, "queue.max_sealing_jobs"));

  EXPECT_TRUE(proves(engine->prove(job(kWinning, "block", 9)).proof, 9));
  EXPECT_EQ(urgent[0].steps, 2);
  EXPECT_EQ(gpu[0].steps, 0);
  EXPECT_EQ(engine->status().total().refused, 1);
}

TEST_F(Scheduling, WindowPostCannotFillTheSlotsOfWinningPost) {
  settings.max_post_jobs = 1;
  start();
  const Ticket window = hold(job(kWindow, "window"));
  EXPECT_THAT([&] { engine->submit(job(kWindow, "second")); },
              FailsWith(Fault::kResource, "queue.max_post_jobs"));
  EXPECT_TRUE(proves(engine->prove(job(kWinning, "block")).proof, 1));
}

TEST_F(Scheduling, ACriticalJobTooLargeForTheUrgentLaneTakesTheMainOne) {
  urgent[0].limit_bytes = key_bytes - 1;
  start();
  EXPECT_TRUE(proves(engine->prove(job(kWinning, "block")).proof, 1));
  EXPECT_EQ(urgent[0].steps, 0);
}

TEST_F(Scheduling, SpreadsOneJobOverDevices) {
  start(3);
  for (Controls& controls : gpu) controls.step_gate.shut();
  const Ticket ticket = engine->submit(job(kTenPartitions, "a"));
  for (Controls& one : gpu) ASSERT_TRUE(eventually([&] { return one.step_gate.waiting() == 1; }));
  for (Controls& controls : gpu) controls.step_gate.open();
  EXPECT_TRUE(proves(ticket.wait().proof, 1, 10));
  EXPECT_EQ(gpu[0].steps + gpu[1].steps + gpu[2].steps, 11);
}

TEST_F(Scheduling, DoesNotWaitForADeviceThatLacksTheKey) {
  gpu[0].warm_gate.shut();
  start(2);
  EXPECT_TRUE(proves(engine->prove(job(kTenPartitions, "a")).proof, 1, 10));
  EXPECT_EQ(gpu[1].steps, 11);
  EXPECT_TRUE(eventually([&] { return gpu[0].warm_gate.waiting() == 0; }));
}

TEST_F(Scheduling, JobsWithOneIdEachGetTheirOwnProof) {
  start(2);
  for (Controls& controls : gpu) controls.step_gate.shut();
  std::vector<Ticket> tickets;
  std::set<std::string> ids;
  for (uint64_t sector = 0; sector < 8; ++sector) {
    tickets.push_back(engine->submit(job(kWindow, "wdpost-1000-0-[1 2]", sector)));
    ids.insert(tickets.back().id());
  }
  for (Controls& controls : gpu) controls.step_gate.open();
  EXPECT_EQ(ids.size(), 8);
  for (uint64_t i = 0; i < 8; ++i) EXPECT_TRUE(proves(tickets[i].wait().proof, i));
}

TEST_F(Scheduling, KeepsResultsOnlyIfAskedAndNotForEver) {
  settings.result_lifetime = std::chrono::milliseconds(20);
  start();
  engine->prove(job(kWindow, "unkept"));
  EXPECT_FALSE(engine->find("unkept"));
  engine::Submission submission = job(kWindow, "");
  submission.keep_result = true;
  const Ticket ticket = hold(submission);
  EXPECT_THAT(ticket.id(), testing::MatchesRegex("[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}"));
  EXPECT_TRUE(engine->find(ticket.id()));
  gpu[0].step_gate.open();
  EXPECT_TRUE(eventually([&] { return !engine->find(ticket.id()); }));
  EXPECT_TRUE(proves(ticket.wait().proof, 1));
}

TEST_F(Scheduling, CancelStopsAJobAtAnyStageAndFreesItsMemory) {
  start();
  const std::vector<Ticket> tickets = {hold(job(kTenPartitions, "on the device")),
                                       engine->submit(job(kPorep, "ready")),
                                       engine->submit(job(kPorep, "in line"))};
  ASSERT_TRUE(reaches(tickets[1], Stage::kProving));
  EXPECT_GT(engine->status().memory.work_bytes, 0);
  for (const size_t index : {2, 1, 0}) {
    EXPECT_TRUE(tickets[index].cancel("no need"));
    EXPECT_TRUE(tickets[index].wait().cancelled());
    EXPECT_STREQ(tickets[index].wait().error->what(), "no need");
    EXPECT_FALSE(tickets[index].cancel());
  }
  EXPECT_EQ(gpu[0].step_gate.waiting(), 0);
  EXPECT_EQ(gpu[0].steps, 0);
  EXPECT_TRUE(eventually([&] { return engine->status().memory.used_bytes() == 0; }));
  EXPECT_EQ(key(kTenPartitions).users, 0);
  EXPECT_EQ(engine->status().total().cancelled, 3);
  gpu[0].step_gate.open();
  EXPECT_TRUE(proves(engine->prove(job(kPorep, "next")).proof, 1));
}

TEST_F(Scheduling, ABadJobFailsAloneAndNamesItsCause) {
  start();
  EXPECT_THAT([&] { engine->prove(flawed(kPorep, "malformed")); },
              FailsWith(Fault::kInput, "malformed"));
  EXPECT_THAT([&] { engine->prove(flawed(kTenPartitions, "bad path")); },
              FailsWith(Fault::kInput, "a bad path in 3"));
  EXPECT_THAT([&] { engine->prove(flawed(kPorep, "no memory")); },
              FailsWith(Fault::kResource, "out of memory"));
  EXPECT_THAT([&] { engine->prove(job(kPorep, std::string(257, 'x'))); },
              FailsWith(Fault::kInput, "request id"));
  EXPECT_TRUE(proves(engine->prove(job(kPorep, "next")).proof, 1));
  const engine::Status status = engine->status();
  ASSERT_EQ(status.failures.size(), 3);
  EXPECT_EQ(status.failures.back().reason, "the request is malformed");
}

TEST_F(Scheduling, ProofsGoBetweenThePiecesOfOtherWork) {
  start();
  std::atomic<int> pieces = 0;
  Gate& gate = gpu[0].program_gate;
  gate.shut();
  const auto run = [&](const engine::RunPiece& run_piece, Work& /*work*/) {
    for (int i = 0; i < 3; ++i) {
      run_piece([&](groth16::Backend& /*backend*/, Work& work) {
        gate.pass(work);
        ++pieces;
      });
    }
    return "roots";
  };
  const Ticket trees =
      engine->submit(engine::PieceJob{.request_id = "trees", .host_bytes = 99, .run = run});
  ASSERT_TRUE(eventually([&] { return gate.waiting() == 1; }));
  EXPECT_EQ(engine->status().memory.work_bytes, 99);
  const Ticket porep = engine->submit(job(kPorep, "porep"));
  ASSERT_TRUE(reaches(porep, Stage::kProving));
  gate.admit_one();
  EXPECT_TRUE(proves(porep.wait().proof, 1));
  EXPECT_EQ(pieces, 1);
  gate.open();
  EXPECT_EQ(trees.wait().proof, "roots");
  EXPECT_EQ(pieces, 3);

  gate.shut();
  const Ticket cancelled = engine->submit(engine::PieceJob{.run = run});
  ASSERT_TRUE(eventually([&] { return gate.waiting() == 1; }));
  cancelled.cancel();
  EXPECT_TRUE(cancelled.wait().cancelled());
  EXPECT_EQ(gate.waiting(), 0);
}

TEST_F(Scheduling, AWindowPostAmidSealingReadsItsKeyAheadAndLoadsNone) {
  settings.read_ahead_bytes = 1;
  start();
  last_witness.shut();
  const Ticket sealing = engine->submit(job(kTenPartitions, "sealing"));
  ASSERT_TRUE(eventually([&] { return last_witness.waiting() == 1; }));
  const Ticket window = engine->submit(job(kWindow, "window"));
  ASSERT_TRUE(eventually([&] { return last_witness.waiting() == 2; }));
  last_witness.open();
  EXPECT_TRUE(proves(window.wait().proof, 1));
  EXPECT_TRUE(proves(sealing.wait().proof, 1, 10));
  EXPECT_EQ(key(kWindow).tier, engine::Tier::kCold);
}

TEST_F(Scheduling, DrainFinishesJobsAndRefusesNewOnes) {
  start();
  const Ticket ticket = hold(job(kPorep, "a"));
  const std::jthread drainer([&] { engine->drain(std::chrono::minutes(1)); });
  ASSERT_TRUE(eventually([&] { return engine->status().state() == "draining"; }));
  EXPECT_THAT([&] { engine->submit(job(kWinning, "late")); },
              FailsWith(Fault::kMachine, "shutting down"));
  gpu[0].step_gate.open();
  EXPECT_TRUE(proves(ticket.wait().proof, 1));
}

TEST_F(Scheduling, DrainCancelsWhatOutlastsItsLimit) {
  start();
  const Ticket ticket = hold(job(kPorep, "a"));
  engine->drain(std::chrono::milliseconds(1));
  EXPECT_TRUE(ticket.wait().cancelled());
}

TEST_F(Scheduling, LosesNoJobUnderRandomCancels) {
  settings.eviction_min_idle = {};
  gpu[0].limit_bytes = key_bytes * 3 / 2;
  start(2);
  const auto client = [&](uint64_t seed) {
    Random random(seed);
    for (int round = 0; round < 12; ++round) {
      const CircuitId id = std::array{kPorep, kSnap, kWindow, kWinning}[random() % 4];
      const uint64_t sector = random() % 1000;
      const Ticket ticket =
          engine->submit(job(id, "same", sector, static_cast<Priority>(random() % 5)));
      std::ignore = engine->status();
      const bool cancels = random() % 3 == 0;
      if (cancels && !ticket.wait_for(std::chrono::microseconds(random() % 5000))) ticket.cancel();
      const Outcome& outcome = ticket.wait();
      EXPECT_TRUE((cancels && outcome.cancelled()) || proves(outcome.proof, sector));
    }
  };
  {
    std::vector<std::jthread> clients;
    for (uint64_t seed = 0; seed < 6; ++seed) clients.emplace_back(client, seed);
  }
  EXPECT_EQ(ended().size(), 72);
  EXPECT_TRUE(eventually([&] { return engine->status().memory.work_bytes == 0; }));
}

engine::JobSpan span_at(Phase phase, int start_ms, int length_ms, std::string device) {
  using std::chrono::milliseconds;
  return {{phase, 2, Clock::time_point(milliseconds(start_ms)), milliseconds(length_ms), 64},
          "<job>",
          std::move(device)};
}

TEST(Spans, OverlapCountsOnce) {
  const std::vector spans = {
      span_at(Phase::kWitness, 10, 5, "host"), span_at(Phase::kWitness, 12, 1, "host"),
      span_at(Phase::kWitness, 14, 6, "host"), span_at(Phase::kNtt, 30, 7, "gpu0")};
  EXPECT_EQ(engine::covered(spans, {Phase::kWitness}), std::chrono::milliseconds(10));
  EXPECT_EQ(engine::covered(spans), std::chrono::milliseconds(17));
}

TEST(Spans, ATracePutsOverlappingSpansInRowsOfTheirOwn) {
  const std::vector spans = {span_at(Phase::kNtt, 10, 5, "gpu0"),
                             span_at(Phase::kUpload, 12, 9, "gpu0"),
                             span_at(Phase::kMsmH, 15, 1, "gpu0")};
  const nlohmann::json events =
      nlohmann::json::parse(telemetry::chrome_trace(spans))["traceEvents"];
  ASSERT_EQ(events.size(), 4);
  EXPECT_EQ(events[0]["args"]["name"], "gpu0");
  EXPECT_EQ(events[2]["name"], "upload");
  EXPECT_EQ(events[2]["ts"], 2000);
  EXPECT_EQ(events[2]["dur"], 9000);
  EXPECT_EQ(events[2]["args"]["job"], "<job>");
  EXPECT_NE(events[1]["tid"], events[2]["tid"]);
  EXPECT_EQ(events[1]["tid"], events[3]["tid"]);
}

}  // namespace
}  // namespace filprove::toy
