// What callers and observers are told when a job ends.
#include "engine/rig.h"

namespace filprove::toy {
namespace {

using engine::Ending;
using engine::Outcome;
using engine::Ticket;
using telemetry::JobRecord;
using testing::ElementsAre;

class Records : public Rig {
 public:
  void job_accepted(const JobRecord& record) override {
    const std::scoped_lock lock(mutex_);
    accepted.push_back(record.job);
  }
  void job_ended(const JobRecord& record) override {
    const std::scoped_lock lock(mutex_);
    records[record.job] = record;
  }

  // To be read while no job is about to end.
  std::vector<std::string> accepted;
  std::map<std::string, JobRecord> records;

 private:
  std::mutex mutex_;
};

TEST_F(Records, ACallbackComesOnceUnlessItWasDropped) {
  start();
  const Ticket ticket = hold(job(kPorep, "a"));
  std::atomic<int> calls = 0;
  const auto count = [&](const Outcome& outcome) {
    EXPECT_TRUE(proves(outcome.proof, 1));
    EXPECT_TRUE(engine->status().jobs.empty());  // which would hang under a lock of the engine
    ++calls;
  };
  const engine::Subscription kept = ticket.when_ended(count);
  ticket.when_ended(count).reset();
  EXPECT_EQ(calls, 0);
  gpu[0].step_gate.open();
  ASSERT_TRUE(eventually([&] { return calls > 0; }));
  const engine::Subscription late = ticket.when_ended(count);
  engine.reset();
  EXPECT_EQ(calls, 2);
}

TEST_F(Records, EveryWayToEndHasItsName) {
  settings.max_sealing_jobs = 2;
  start();
  engine->prove(job(kPorep, "done"));
  std::ignore = engine->submit(flawed(kWindow, "malformed")).wait();
  const Ticket cancelled = hold(job(kPorep, "cancelled"));
  const Ticket late = engine->submit(job(kPorep, "timed_out"));
  EXPECT_THROW(engine->submit(job(kPorep, "refused")), Error);
  cancelled.cancel();
  late.time_out("too late");
  std::ignore = cancelled.wait();
  std::ignore = late.wait();

  EXPECT_THAT(accepted, ElementsAre("done", "flawed", "cancelled", "timed_out"));
  for (const char* name : {"done", "cancelled", "timed_out", "refused"}) {
    EXPECT_EQ(ending_name(records.at(name).ending), name);
    EXPECT_EQ(records.at(name).priority, "normal");
  }
  EXPECT_EQ(records.at("flawed").ending, Ending::kFailed);
  EXPECT_STREQ(records.at("timed_out").error->what(), "too late");
  EXPECT_EQ(records.at("refused").error->fault(), Fault::kResource);
}

TEST_F(Records, SayWhenAndWhereAndKeepTheRequestIfAsked) {
  settings.keep_requests = true;
  gpu[0].limit_bytes = 1000;
  start();
  const auto before = std::chrono::system_clock::now();
  const Outcome outcome = engine->prove(job(kPorep, "a", 7));
  const JobRecord& record = records.at("a");
  EXPECT_GE(record.started_at, before);
  EXPECT_LE(record.started_at, std::chrono::system_clock::now());
  EXPECT_THAT(record.devices(), ElementsAre("gpu0"));
  EXPECT_EQ(record.key.bytes, key_bytes);
  EXPECT_EQ(record.key.device_bytes, 1000);
  EXPECT_EQ(record.key.host_bytes, key_bytes - 1000);
  EXPECT_EQ(*record.request, job(kPorep, "a", 7).request);
  EXPECT_EQ(outcome.request, nullptr);
}

}  // namespace
}  // namespace filprove::toy
