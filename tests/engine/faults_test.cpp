// Choosing devices, losing them, and finding out why a proof is wrong.
#include "base/bytes.h"
#include "engine/rig.h"

namespace filprove::toy {
namespace {

using engine::BackendChoice;
using engine::Ticket;
using testing::HasSubstr;

class Faults : public Rig {
 public:
  [[nodiscard]] std::string problem(size_t device) const {
    return engine->status().devices[device].problem;
  }

  // Starts two devices and a job, and returns when each has a step of it at its gate.
  Ticket hold_on_two() {
    start(2);
    gpu[1].step_gate.shut();
    Ticket ticket = hold(job(kTenPartitions, "a"));
    EXPECT_TRUE(eventually([&] { return gpu[1].step_gate.waiting() == 1; }));
    return ticket;
  }
};

TEST_F(Faults, AJobMovesOnWhenADeviceFails) {
  const Ticket ticket = hold_on_two();
  gpu[0].crashes = true;
  gpu[0].step_gate.open();
  gpu[1].step_gate.open();
  EXPECT_TRUE(proves(ticket.wait().proof, 1, 10));
  EXPECT_EQ(gpu[1].steps, 11);
  EXPECT_THAT(problem(0), HasSubstr("an illegal address"));
  EXPECT_EQ(engine->problem(), "");

  EXPECT_TRUE(proves(engine->prove(job(kWinning, "block")).proof, 1));
  EXPECT_EQ(urgent[0].steps, 0);
}

TEST_F(Faults, AJobMovesOnWhenADeviceStallsButNotWhenItIsOnlySlow) {
  settings.stall_timeout = std::chrono::seconds(1);
  const Ticket ticket = hold_on_two();
  gpu[0].step_gate.silent = true;
  ASSERT_TRUE(eventually([&] { return !problem(0).empty(); }));
  EXPECT_THAT(problem(0), HasSubstr("stalled"));
  gpu[1].step_gate.open();
  EXPECT_TRUE(proves(ticket.wait().proof, 1, 10));
  EXPECT_EQ(gpu[0].step_gate.waiting(), 1);
  EXPECT_EQ(problem(1), "");
}

TEST_F(Faults, WithNoDeviceLeftJobsFailAndNoneIsAccepted) {
  start();
  const std::vector<Ticket> tickets = {hold(job(kPorep, "a")), engine->submit(job(kPorep, "b")),
                                       engine->submit(job(kPorep, "c"))};
  gpu[0].crashes = true;
  gpu[0].step_gate.open();
  for (const Ticket& ticket : tickets) {
    ASSERT_TRUE(ticket.wait().error);
    EXPECT_EQ(ticket.wait().error->fault(), Fault::kDevice);
    EXPECT_THAT(ticket.wait().error->what(), HasSubstr("an illegal address"));
  }
  EXPECT_THAT(engine->problem(), HasSubstr("gpu0"));
  EXPECT_EQ(engine->status().state(), "failed");
  EXPECT_THAT([&] { engine->submit(job(kWinning, "d")); }, FailsWith(Fault::kDevice, "no device"));
}

TEST_F(Faults, AFalseInputIsBlamedAndNothingElse) {
  start();
  EXPECT_THAT([&] { engine->prove(flawed(kPorep, "false row")); },
              FailsWith(Fault::kInput, "row 7"));
  EXPECT_THAT([&] { engine->prove(flawed(kPorep, "other inputs")); },
              FailsWith(Fault::kInput, "public inputs"));
  EXPECT_TRUE(proves(engine->prove(job(kPorep, "next")).proof, 1));
  EXPECT_EQ(gpu[0].loads, 2);  // the key, and the copy that the diagnosis read
}

TEST_F(Faults, ACorruptKeyIsBlamedUntilItIsReplaced) {
  corrupt_key(kPorep);
  start();
  const auto prove = [&] { return engine->prove(job(kPorep, "a")); };
  EXPECT_THAT(prove, FailsWith(Fault::kKey, "is corrupt: its digest is"));
  const int steps = gpu[0].steps;
  EXPECT_THAT(prove, FailsWith(Fault::kKey, "is corrupt"));
  EXPECT_EQ(gpu[0].steps, steps);
  write_file(files(kPorep).params, read_file(tiny_key().paths.params));
  EXPECT_TRUE(proves(prove().proof, 1));
}

TEST_F(Faults, ACorruptDevelopmentKeyIsBlamedOnTheWordOfTheCpu) {
  vk_digest = "another";
  settings.keys.dev_params = true;
  corrupt_key(kPorep);
  start();
  EXPECT_THAT([&] { engine->prove(job(kPorep, "a")); }, FailsWith(Fault::kKey, "even on the CPU"));
  EXPECT_EQ(problem(0), "");
}

TEST_F(Faults, AGpuThatMiscalculatesIsTakenOutAndTheJobProvedElsewhere) {
  const Ticket ticket = hold_on_two();
  gpu[0].wrong_sums = 1000;
  gpu[0].step_gate.open();
  ASSERT_TRUE(eventually([&] { return gpu[0].steps >= 2; }));
  gpu[1].step_gate.open();
  EXPECT_TRUE(proves(ticket.wait().proof, 1, 10));
  EXPECT_THAT(problem(0), HasSubstr("faulty"));
  EXPECT_EQ(problem(1), "");
}

TEST_F(Faults, TheOnlyGpuIsBlamedIfTheCpuGetsItRight) {
  gpu[0].wrong_sums = 1000;
  start();
  EXPECT_THAT([&] { engine->prove(job(kPorep, "a")); }, FailsWith(Fault::kDevice, "faulty"));
  EXPECT_NE(engine->problem(), "");
}

TEST_F(Faults, AFaultThatDoesNotRepeatCostsOnlyTime) {
  gpu[0].wrong_sums = 1;
  start();
  EXPECT_TRUE(proves(engine->prove(job(kTenPartitions, "a")).proof, 1, 10));
  EXPECT_EQ(problem(0), "");
}

TEST_F(Faults, ADerivedKeyThatGivesWrongProofsIsDropped) {
  add_derived_key(kPorep);
  gpu[0].wrong_if_derived = true;
  start();
  const engine::Outcome outcome = engine->prove(job(kPorep, "a"));
  EXPECT_TRUE(proves(outcome.proof, 1));
  EXPECT_FALSE(outcome.used_derived_key);
  const int steps = gpu[0].steps;
  engine->prove(job(kPorep, "b"));
  EXPECT_EQ(gpu[0].steps, steps + 2);
}

TEST_F(Faults, TheOnlyGpuIsBlamedAlsoWithNoRoomToAskTheCpu) {
  const uint64_t witness_bytes = r1cs::Witness::bytes(*tiny_key().circuit);
  ASSERT_GT(cpu::open_backend()->needs(*tiny_key().circuit).least.host_bytes, witness_bytes);
  settings.post_reserve = 0;
  settings.memory_budget = 2 * witness_bytes;
  gpu[0].wrong_sums = 1000;
  start();
  EXPECT_THAT([&] { engine->prove(job(kPorep, "a")); }, FailsWith(Fault::kDevice, "faulty"));
  EXPECT_NE(engine->problem(), "");
}

TEST_F(Faults, ABlockLeavesASilentCardLongBeforeThatIsTakenOut) {
  urgent[0].step_gate.silent = true;
  urgent[0].step_gate.shut();
  urgent[1].step_gate.shut();
  start(2);
  const Ticket block = engine->submit(job(kWinning, "block"));
  EXPECT_TRUE(eventually([&] { return urgent[0].step_gate.waiting() == 1; }));
  urgent[1].step_gate.open();
  EXPECT_TRUE(proves(block.wait().proof, 1));
  EXPECT_EQ(problem(0), "");
  urgent[0].step_gate.open();
}

TEST(Cards, TheCpuProvesOnlyIfAskedOrIfThereIsNoGpu) {
  set_log_level(LogLevel::kOff);
  const cuda::Survey none{.problem = "there is no driver"};
  const cuda::Survey old_driver{.has_driver = true, .problem = "the driver is too old"};
  const cuda::Survey old_card{.has_driver = true, .cards = {{.problem = "the card is too old"}}};
  EXPECT_TRUE(engine::choose_cards({}, none).empty());
  EXPECT_TRUE(engine::choose_cards({BackendChoice::kCpu}, old_card).empty());
  EXPECT_THAT([&] { engine::choose_cards({BackendChoice::kCuda}, none); },
              FailsWith(Fault::kDevice, "no driver"));
  EXPECT_THAT([&] { engine::choose_cards({.ordinals = {0}}, none); },
              FailsWith(Fault::kDevice, "no driver"));
  EXPECT_THAT([&] { engine::choose_cards({}, old_driver); },
              FailsWith(Fault::kDevice, "driver is too old"));
  EXPECT_THAT([&] { engine::choose_cards({}, old_card); },
              FailsWith(Fault::kDevice, "card is too old"));
}

TEST(Cards, FollowTheListAndTheLimit) {
  set_log_level(LogLevel::kOff);
  const cuda::Survey survey{
      .has_driver = true,
      .cards = {{0, "a", 80 * kGiB}, {1, "b", 8 * kGiB, 61, "too old"}, {2, "c", 8 * kGiB}}};
  const auto chosen = [&](const engine::DeviceSettings& settings) {
    std::map<int, uint64_t> limits;
    for (const cuda::Options& card : engine::choose_cards(settings, survey)) {
      limits[card.ordinal] = card.limit_bytes / kGiB;
    }
    return limits;
  };
  using Limits = std::map<int, uint64_t>;
  EXPECT_EQ(chosen({}), (Limits{{0, 76}, {2, 7}}));
  EXPECT_EQ(chosen({.vram_limit = 10 * kGiB}), (Limits{{0, 10}, {2, 7}}));
  EXPECT_EQ(chosen({.vram_free = 3 * kGiB}), (Limits{{0, 77}, {2, 5}}));
  EXPECT_EQ(chosen({.vram_limit = 10 * kGiB, .vram_free = 3 * kGiB}), (Limits{{0, 10}, {2, 5}}));
  EXPECT_EQ(chosen({.ordinals = {2}}), (Limits{{2, 7}}));
  EXPECT_THAT([&] { chosen({.ordinals = {1}}); }, FailsWith(Fault::kDevice, "too old"));
  EXPECT_THAT([&] { chosen({.ordinals = {3}}); }, FailsWith(Fault::kUsage, "no GPU 3"));
  EXPECT_THAT([&] { chosen({.ordinals = {0, 0}}); }, FailsWith(Fault::kUsage, "twice"));
}

}  // namespace
}  // namespace filprove::toy
