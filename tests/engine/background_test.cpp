// Deriving keys between jobs.
#include "engine/rig.h"

namespace filprove::toy {
namespace {

using keys::DerivationStatus;
using testing::HasSubstr;

class Background : public Rig {
 protected:
  Background() {
    settings.derive = {kPorep};
    settings.key_scan_interval = settings.derive_retry = std::chrono::milliseconds(5);
  }
  void TearDown() override {
    for (Controls& controls : gpu) controls.program_gate.open();
    Rig::TearDown();
  }

  [[nodiscard]] DerivationStatus derivation(size_t index = 0) const {
    return engine->status().derivations.at(index);
  }
  [[nodiscard]] bool comes_to(DerivationStatus::State state, size_t index = 0) const {
    return eventually([&] { return derivation(index).state == state; });
  }
  [[nodiscard]] bool is_derived(CircuitId id) const {
    return exists(files(id).derived) &&
           read_file(files(id).derived) == read_file(tiny_key().paths.derived);
  }

  // Starts the engine, and returns when this many pieces are done and the next is on the device.
  void start_and_hold(int pieces, int devices = 1) {
    gpu[0].program_gate.shut();
    for (int i = 0; i < pieces; ++i) gpu[0].program_gate.admit_one();
    start(devices);
    ASSERT_TRUE(eventually(
        [&] { return gpu[0].programs == pieces && gpu[0].program_gate.waiting() == 1; }));
  }
};

TEST_F(Background, DerivesEachKeyIntoItsFolderAndJobsThenUseIt) {
  settings.keys.derived_path = folder / "new" / "derived";
  settings.derive = {kPorep, kSnap};
  start();
  ASSERT_TRUE(comes_to(DerivationStatus::kDone, 1));
  EXPECT_EQ(derivation().percent, 100);
  EXPECT_EQ(files(kSnap).derived.parent_path(), settings.keys.derived_path);
  EXPECT_TRUE(is_derived(kPorep) && is_derived(kSnap));
  EXPECT_FALSE(exists(files(kWindow).derived));

  const engine::Outcome outcome = engine->prove(job(kPorep, "sealing"));
  EXPECT_TRUE(outcome.used_derived_key && proves(outcome.proof, 1));
  EXPECT_THAT(ended(), testing::ElementsAre("sealing"));
}

TEST_F(Background, GivesWayToEveryJobAndThenGoesOn) {
  start_and_hold(5);
  const double percent = derivation().percent;
  EXPECT_EQ(derivation().state, DerivationStatus::kDeriving);
  EXPECT_GT(percent, 0);
  EXPECT_EQ(engine->status().devices[0].lanes[0].job, "derive porep-2k");

  // The piece never ends by itself, so these are proved only if it is dropped.
  EXPECT_TRUE(proves(engine->prove(job(kSnap, "low", 1, engine::Priority::kLow)).proof, 1));
  engine->preload(kWindow, no_work);

  // It also leaves the card to a job of the other lane, and to one that is not at the card yet.
  last_witness.shut();
  const engine::Ticket winning = engine->submit(job(kWinning, "block"));
  EXPECT_TRUE(eventually([&] { return engine->status().devices[0].lanes[0].job.empty(); }));
  EXPECT_EQ(derivation().state, DerivationStatus::kPaused);
  EXPECT_EQ(derivation().percent, percent);
  last_witness.open();
  EXPECT_TRUE(proves(winning.wait().proof, 1));

  gpu[0].program_gate.open();
  ASSERT_TRUE(comes_to(DerivationStatus::kDone));
  EXPECT_TRUE(is_derived(kPorep));
}

TEST_F(Background, StopsWhenDrainingAndResumesInTheNextEngine) {
  start();
  ASSERT_TRUE(comes_to(DerivationStatus::kDone));
  engine.reset();
  remove(files(kPorep).derived);
  const int all = gpu[0].programs.exchange(0);

  start_and_hold(9);
  engine->drain({});
  EXPECT_TRUE(eventually([&] { return gpu[0].program_gate.waiting() == 0; }));
  gpu[0].program_gate.open();
  start();
  ASSERT_TRUE(comes_to(DerivationStatus::kDone));
  EXPECT_TRUE(is_derived(kPorep));
  EXPECT_EQ(gpu[0].programs, all);
}

TEST_F(Background, MovesToAnotherCardWhenOneIsLost) {
  gpu[1].program_gate.shut();
  start_and_hold(3, 2);
  gpu[0].crashes = true;
  for (Controls& controls : gpu) controls.program_gate.open();
  ASSERT_TRUE(comes_to(DerivationStatus::kDone));
  EXPECT_TRUE(is_derived(kPorep));
  EXPECT_EQ(gpu[0].programs, 3);
}

TEST_F(Background, KeepsACopiedKeyAndMakesADamagedOneAgain) {
  add_derived_key(kPorep);
  const std::filesystem::path checkpoint = groth16::checkpoint_path(files(kPorep).derived);
  write_file(checkpoint, "from before the copy");
  start();
  ASSERT_TRUE(comes_to(DerivationStatus::kDone));
  EXPECT_EQ(gpu[0].programs, 0);
  EXPECT_FALSE(exists(checkpoint));

  std::string bytes = read_file(files(kPorep).derived);
  bytes.back() ^= 1;
  write_file(files(kPorep).derived, bytes);
  EXPECT_TRUE(eventually([&] { return is_derived(kPorep); }));
}

TEST_F(Background, WaitsForItsKeyAndTriesAgainAfterAFailure) {
  remove(files(kPorep).params);
  settings.keys.derived_path = folder / "taken" / "derived";
  write_file(folder / "taken", "a file where a folder should be");
  start();
  EXPECT_TRUE(eventually([&] { return !derivation().problem.empty(); }));
  EXPECT_EQ(derivation().state, DerivationStatus::kWaiting);
  EXPECT_THAT(derivation().problem, HasSubstr("porep-2k.params"));

  write_file(files(kPorep).params, read_file(tiny_key().paths.params));
  ASSERT_TRUE(comes_to(DerivationStatus::kFailed));
  EXPECT_THAT(derivation().problem, HasSubstr("srs.derived_folder"));
  EXPECT_TRUE(proves(engine->prove(job(kPorep, "meanwhile")).proof, 1));

  remove(folder / "taken");
  ASSERT_TRUE(comes_to(DerivationStatus::kDone));
  EXPECT_TRUE(is_derived(kPorep));
}

TEST_F(Background, TakesTurnsWithASealingBacklog) {
  settings.derive_patience = std::chrono::milliseconds(1);
  start_and_hold(0);
  last_witness.shut();
  const engine::Ticket backlog = engine->submit(job(kTenPartitions, "never ends"));
  gpu[0].program_gate.open();
  ASSERT_TRUE(comes_to(DerivationStatus::kDone));
  EXPECT_TRUE(is_derived(kPorep));
  last_witness.open();
  EXPECT_TRUE(proves(backlog.wait().proof, 1, 10));
}

TEST_F(Background, AHostThatSealsDerivesThatKeyUnasked) {
  settings.derive.clear();
  settings.derives_unasked = true;
  start();
  engine->prove(job(kPorep, "too small to gain"));
  EXPECT_TRUE(engine->status().derivations.empty());
  EXPECT_FALSE(engine->prove(job(kTenPartitions, "first")).used_derived_key);
  ASSERT_TRUE(comes_to(DerivationStatus::kDone));
  EXPECT_TRUE(engine->prove(job(kTenPartitions, "second")).used_derived_key);
}

TEST_F(Background, TunesAnIdleCardAndGivesWayToAJob) {
  settings.derive.clear();
  settings.tunes_unasked = true;
  settings.tune_after = std::chrono::milliseconds(1);
  gpu[0].is_measured = false;
  gpu[0].measure_gate.shut();
  start();
  ASSERT_TRUE(eventually([&] { return gpu[0].measure_gate.waiting() == 1; }));
  EXPECT_TRUE(proves(engine->prove(job(kPorep, "a")).proof, 1));
  EXPECT_FALSE(gpu[0].is_measured);
  gpu[0].measure_gate.open();
  EXPECT_TRUE(eventually([&] { return gpu[0].is_measured.load(); }));
}

}  // namespace
}  // namespace filprove::toy
