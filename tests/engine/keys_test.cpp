// Finding keys, where they are kept, and the memory budget.
#include "base/bytes.h"
#include "engine/memory/host_memory.h"
#include "engine/memory/shares.h"
#include "engine/rig.h"

namespace filprove::toy {
namespace {

using engine::Stage;
using engine::Ticket;
using engine::Tier;
using Keys = Rig;

TEST_F(Keys, StayLoadedBetweenProofs) {
  start();
  EXPECT_EQ(key(kPorep).tier, Tier::kCold);
  engine->prove(job(kPorep, "a"));
  engine->prove(job(kPorep, "b"));
  EXPECT_EQ(gpu[0].loads, 1);
  EXPECT_EQ(key(kPorep).tier, Tier::kHot);
  EXPECT_EQ(key(kPorep).device_bytes, key_bytes);
}

TEST_F(Keys, AMissingOrShortKeyFailsUntilItArrives) {
  remove(files(kPorep).params);
  start();
  const auto prove = [&] { return engine->prove(job(kPorep, "a")); };
  EXPECT_THAT(prove, FailsWith(Fault::kKey, "the key for porep-2k is missing"));
  add_key(kPorep);
  resize_file(files(kPorep).params, file_size(files(kPorep).params) - 1);
  EXPECT_THAT(prove, FailsWith(Fault::kKey, "porep-2k.params"));
  remove(files(kPorep).params);
  add_key(kPorep);
  EXPECT_TRUE(proves(prove().proof, 1));
}

TEST_F(Keys, OnlyTheOfficialKeyPassesWithoutTheFlag) {
  vk_digest = std::string(32, '0');
  EXPECT_THAT([&] { keys::open_proving_key(settings.keys, kPorep, catalog().keys); },
              FailsWith(Fault::kKey, "--dev-params"));
  EXPECT_THAT([&] { keys::read_verifying_key(settings.keys, kPorep, catalog().keys); },
              FailsWith(Fault::kKey, "--dev-params"));
  settings.keys.dev_params = true;
  EXPECT_EQ(keys::open_proving_key(settings.keys, kPorep, catalog().keys).bytes(), key_bytes);
}

TEST_F(Keys, AVerifyingKeyMustMatchItsParams) {
  groth16::VerifyingKey other = tiny_key().plain->vk;
  std::swap(other.alpha_g1, other.beta_g1);
  const std::vector<uint8_t> bytes = other.encode();
  write_file(files(kPorep).vk, std::string(bytes.begin(), bytes.end()));
  EXPECT_THAT([&] { keys::open_proving_key(settings.keys, kPorep, catalog().keys); },
              FailsWith(Fault::kKey, "does not match"));
}

TEST_F(Keys, TheDerivedKeyIsUsedWhenItIsThereAndSound) {
  settings.checks_keys = true;
  start();
  const auto is_derived = [&] {
    const engine::Outcome outcome = engine->prove(job(kPorep, "a"));
    EXPECT_TRUE(proves(outcome.proof, 1));
    return outcome.used_derived_key;
  };
  EXPECT_FALSE(is_derived());
  add_derived_key(kPorep);
  EXPECT_TRUE(is_derived());
  engine->use_derived_keys(false);
  EXPECT_FALSE(is_derived());
  engine->use_derived_keys(true);
  std::string damaged = read_file(files(kPorep).derived);
  damaged[damaged.size() / 2] ^= 1;
  write_file(files(kPorep).derived, damaged);
  EXPECT_TRUE(eventually([&] { return !is_derived(); }));  // the checksum is read in the background
  EXPECT_EQ(gpu[0].key_bytes, key_bytes);
}

TEST_F(Keys, TheOneIdleForLongestMakesRoom) {
  settings.eviction_min_idle = {};
  gpu[0].limit_bytes = 2 * key_bytes;
  start();
  for (const CircuitId id : {kPorep, kSnap, kPorep, kWindow}) engine->prove(job(id, "a"));
  EXPECT_EQ(key(kPorep).tier, Tier::kHot);
  EXPECT_EQ(key(kSnap).tier, Tier::kCold);
  EXPECT_EQ(key(kWindow).tier, Tier::kHot);
}

TEST_F(Keys, OneThatWasJustUsedYieldsOnlyToAPreload) {
  gpu[0].limit_bytes = key_bytes;
  start();
  for (const CircuitId id : {kPorep, kSnap, kWindow}) engine->prove(job(id, "a"));
  EXPECT_EQ(key(kPorep).tier, Tier::kHot);
  EXPECT_EQ(key(kSnap).tier, Tier::kWarm);
  EXPECT_EQ(key(kWindow).tier, Tier::kCold);
  EXPECT_EQ(engine->status().memory.key_bytes, key_bytes);

  EXPECT_FALSE(engine->preload(kWindow, no_work));
  EXPECT_EQ(key(kWindow).tier, Tier::kHot);
  EXPECT_EQ(key(kPorep).tier, Tier::kCold);
  EXPECT_TRUE(engine->preload(kWindow, no_work));
}

TEST_F(Keys, OneInUseStaysWhileAnotherStreams) {
  settings.eviction_min_idle = {};
  gpu[0].limit_bytes = key_bytes;
  start();
  const Ticket porep = hold(job(kTenPartitions, "porep"));
  const Ticket window = engine->submit(job(kWindow, "window"));
  ASSERT_TRUE(reaches(window, Stage::kProving));
  for (int step = 0; step < 3; ++step) gpu[0].step_gate.admit_one();
  ASSERT_TRUE(eventually([&] { return gpu[0].steps == 3; }));
  gpu[0].step_gate.admit_one();
  EXPECT_TRUE(proves(window.wait().proof, 1));
  EXPECT_EQ(key(kWindow).tier, Tier::kCold);
  EXPECT_EQ(key(kTenPartitions).tier, Tier::kHot);
  EXPECT_EQ(key(kTenPartitions).users, 1);
  EXPECT_THAT([&] { engine->evict(kTenPartitions); }, FailsWith(Fault::kResource, "in use"));
}

TEST_F(Keys, EvictFreesAndCloses) {
  start(2);
  EXPECT_EQ(engine->evict(kPorep), std::nullopt);
  engine->preload(kPorep, no_work);
  EXPECT_EQ(engine->evict(kPorep), 2 * key_bytes);
  EXPECT_EQ(gpu[0].key_bytes + gpu[1].key_bytes, 0);
  EXPECT_TRUE(proves(engine->prove(job(kPorep, "a")).proof, 1));
}

TEST_F(Keys, LoadingGivesWayToMoreUrgentWork) {
  start();
  engine->preload(kWindow, no_work);
  gpu[0].warm_gate.shut();
  const Ticket porep = engine->submit(job(kPorep, "porep"));
  ASSERT_TRUE(eventually([&] { return gpu[0].warm_gate.waiting() == 1; }));
  EXPECT_TRUE(proves(engine->prove(job(kWindow, "window")).proof, 1));
  gpu[0].warm_gate.open();
  EXPECT_TRUE(proves(porep.wait().proof, 1));
  EXPECT_EQ(key(kPorep).tier, Tier::kHot);
}

TEST_F(Keys, AnIdleDaemonKeepsOnlyTheUrgentKey) {
  settings.watch_keys = true;
  settings.idle_release = std::chrono::milliseconds(20);
  remove(files(kWinning).params);
  start();
  add_key(kWinning);
  ASSERT_TRUE(eventually([&] { return key(kWinning).tier == Tier::kHot; }));
  engine->prove(job(kWinning, "block"));
  engine->prove(job(kPorep, "a"));
  ASSERT_TRUE(eventually([&] { return gpu[0].key_bytes == 0 && !gpu[0].has_scratch; }));
  EXPECT_EQ(urgent[0].key_bytes, key_bytes);
  EXPECT_TRUE(urgent[0].has_scratch);
  EXPECT_TRUE(proves(engine->prove(job(kPorep, "b")).proof, 1));
}

TEST_F(Keys, TuningReachesEveryLane) {
  start();
  engine->tune({.window_h = 7});
  EXPECT_EQ(gpu[0].window_h, 7);
  EXPECT_EQ(urgent[0].window_h, 7);
}

class Memory : public Rig {
 public:
  // Sets a budget that leaves sealing jobs and keys this much, and PoSt `reserve` more.
  void allow(uint64_t sealing, uint64_t reserve) {
    settings.post_reserve = reserve;
    settings.memory_budget = (sealing + reserve + 6) / 7 * 8;
  }
  const uint64_t witness_bytes = r1cs::Witness::bytes(*tiny_key().circuit);
};

TEST_F(Memory, ATooSmallVramLimitIsRefusedWithTheWholeAmountNeeded) {
  gpu[0].limit_bytes = 1024 * kMiB;
  gpu[0].scratch_bytes = 3000 * kMiB;
  urgent[0].limit_bytes = 512 * kMiB;
  start();
  EXPECT_THAT([&] { engine->prove(job(kPorep, "a")); },
              FailsWith(Fault::kResource, "at least 3512MiB"));
}

TEST_F(Memory, AJobLargerThanTheBudgetIsRefused) {
  allow(5 * witness_bytes, 0);
  start();
  EXPECT_THAT([&] { engine->prove(job(kTenPartitions, "a")); },
              FailsWith(Fault::kResource, "memory.total_budget"));
  EXPECT_TRUE(proves(engine->prove(job(kPorep, "b")).proof, 1));
}

TEST_F(Memory, AKeyLargerThanTheBudgetStreams) {
  allow(witness_bytes + (key_bytes / 2), 0);
  std::vector<engine::Device> one_lane;
  one_lane.emplace_back(std::make_unique<FakeGpu>(0, gpu[0]));
  gpu[0].limit_bytes = 0;
  engine.emplace(settings, std::move(one_lane), telemetry::Observers(), catalog());
  EXPECT_TRUE(proves(engine->prove(job(kPorep, "a")).proof, 1));
  EXPECT_NEAR(key(kPorep).host_bytes, key_bytes / 2.0, 8);
}

TEST_F(Memory, SealingWaitsWhilePostUsesItsReserve) {
  allow(witness_bytes, 2 * witness_bytes);
  start();
  const Ticket first = hold(job(kPorep, "first"));
  const Ticket second = engine->submit(job(kPorep, "second"));
  ASSERT_TRUE(reaches(second, Stage::kQueued));
  const Ticket window = engine->submit(job(kWindow, "window"));
  ASSERT_TRUE(reaches(window, Stage::kProving));
  EXPECT_TRUE(proves(engine->prove(job(kWinning, "block")).proof, 1));
  EXPECT_TRUE(reaches(second, Stage::kQueued));
  gpu[0].step_gate.open();
  EXPECT_TRUE(proves(second.wait().proof, 1));
}

TEST_F(Memory, KeysGiveBackWhatJobsNeed) {
  allow(10 * witness_bytes, 0);
  gpu[0].limit_bytes = 0;
  start();
  engine->preload(kSnap, no_work);
  ASSERT_GT(key(kSnap).host_bytes, witness_bytes);
  EXPECT_TRUE(proves(engine->prove(job(kTenPartitions, "idle key")).proof, 1, 10));
  EXPECT_EQ(key(kSnap).host_bytes, 0);
}

TEST_F(Memory, EvenTheJobsOwnKeyShrinks) {
  allow((10 * witness_bytes) + 100, 0);
  gpu[0].limit_bytes = 0;
  start();
  engine->preload(kTenPartitions, no_work);
  EXPECT_TRUE(proves(engine->prove(job(kTenPartitions, "a")).proof, 1, 10));
  EXPECT_NEAR(key(kTenPartitions).host_bytes, 100, 8);
}

TEST_F(Memory, AJobCanBeCancelledWhileAKeyShrinksForIt) {
  allow(10 * witness_bytes, witness_bytes);
  gpu[0].limit_bytes = 0;
  start();
  engine->preload(kSnap, no_work);
  // The only worker that could shrink the key is busy.
  gpu[0].program_gate.shut();
  const Ticket busy =
      engine->submit(engine::PieceJob{.run = [&](const engine::RunPiece& run, Work&) {
        run([&](groth16::Backend&, Work& work) { gpu[0].program_gate.pass(work); });
        return "";
      }});
  ASSERT_TRUE(eventually([&] { return gpu[0].program_gate.waiting() == 1; }));
  const Ticket needy = engine->submit(job(kTenPartitions, "needy"));
  ASSERT_TRUE(eventually([&] { return engine->status().jobs.at(0).state == "awaiting_memory"; }));
  needy.cancel();
  EXPECT_TRUE(needy.wait().cancelled());
  gpu[0].program_gate.open();
}

TEST_F(Memory, QueuedRequestsHaveTheirOwnLimit) {
  settings.memory_budget = 16 * kMiB;
  start();
  const std::string body(600 * kKiB, ' ');
  const Ticket first = hold(flawed(kPorep, body));
  EXPECT_THAT([&] { engine->submit(flawed(kPorep, body)); },
              FailsWith(Fault::kResource, "600 KiB of the 1 MiB"));
  EXPECT_TRUE(proves(engine->prove(flawed(kWinning, body)).proof, 1));
}

TEST(Budget, FollowsTheHostUnlessSetLower) {
  set_log_level(LogLevel::kOff);
  using engine::Shares;
  EXPECT_EQ(Shares::divide({}, 128 * kGiB).total, 123 * kGiB);
  EXPECT_EQ(Shares::divide({}, 128 * kGiB).ceilings[engine::kSealing], 110 * kGiB);
  EXPECT_EQ(Shares::divide({}, 2 * kGiB).total, 1536 * kMiB);
  EXPECT_EQ(Shares::divide({.memory_budget = 50 * kGiB}, 128 * kGiB).total, 50 * kGiB);
  EXPECT_EQ(Shares::divide({.memory_budget = 400 * kGiB}, 128 * kGiB).total, 123 * kGiB);
  EXPECT_THAT([] { Shares::divide({.safety_margin = 5 * kGiB}, 4 * kGiB); },
              FailsWith(Fault::kUsage, "safety_margin"));
}

TEST(Budget, HonoursTheTightestCgroupAboveTheProcess) {
  const Folder root;
  const auto write = [&](const char* path, const char* text) {
    create_directories((root / path).parent_path());
    write_file(root / path, text);
  };
  write("proc/self/cgroup", "0::/system.slice/filprove.service\n");
  write("sys/fs/cgroup/system.slice/filprove.service/memory.max", "max\n");
  EXPECT_GT(engine::host_memory_limit(root / ""), 100 * kMiB);
  write("sys/fs/cgroup/system.slice/memory.max", "3000000\n");
  EXPECT_EQ(engine::host_memory_limit(root / ""), 3000000);

  write("proc/self/cgroup", "5:cpu,cpuacct:/other\n4:memory:/docker/1\n");
  write("sys/fs/cgroup/memory/docker/1/memory.limit_in_bytes", "2000000\n");
  EXPECT_EQ(engine::host_memory_limit(root / ""), 2000000);
}

}  // namespace
}  // namespace filprove::toy
