// The key folder cannot hurt a loaded key, and a verdict is about the file that was tested.
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <fstream>

#include "engine/rig.h"

namespace filprove::toy {
namespace {

Gate disk;  // every read of a key passes it
std::atomic<uint64_t> unreadable_inode = 0;

}  // namespace
}  // namespace filprove::toy

// The linker sends the program's calls of pread here.
extern "C" ssize_t __real_pread(int descriptor, void* out, size_t count, off_t offset);
extern "C" ssize_t __wrap_pread(int descriptor, void* out, size_t count, off_t offset) {
  filprove::Work never_stops;
  filprove::toy::disk.pass(never_stops);
  struct stat file{};
  if (fstat(descriptor, &file) == 0 && file.st_ino == filprove::toy::unreadable_inode) {
    errno = EIO;
    return -1;
  }
  return __real_pread(descriptor, out, count, offset);
}

namespace filprove::toy {
namespace {

using engine::Stage;
using engine::Ticket;
using keys::KeyState;
using testing::HasSubstr;
namespace fs = std::filesystem;

class KeyFolder : public Rig {
 public:
  KeyFolder() { settings.key_scan_interval = std::chrono::milliseconds(10); }
  void TearDown() override {
    disk.open();
    Rig::TearDown();
    set_log_descriptor(STDERR_FILENO);
  }

  bool is_proved(CircuitId id = kPorep) { return proves(engine->prove(job(id, "a")).proof, 1); }
  [[nodiscard]] bool becomes(KeyState state) const {
    return eventually([&] { return key(kPorep).state == state; });
  }
  void put_good_key() const {
    write_file(files(kPorep).params, read_file(tiny_key().paths.params));
  }

  // In place, and without a trace in the file's time.
  static void flip_bit(const fs::path& path, uint64_t offset) {
    const fs::file_time_type written = last_write_time(path);
    const char flipped = static_cast<char>(read_file(path).at(offset) ^ 1);
    std::fstream(path, std::ios::in | std::ios::out)
        .seekp(static_cast<std::streamoff>(offset))
        .put(flipped);
    last_write_time(path, written);
  }

  void capture_log() const {
    const int file = open((folder / "log").c_str(), O_WRONLY | O_CREAT, 0600);
    set_log_descriptor(file);
    close(file);
    set_log_level(LogLevel::kWarn);
  }
  [[nodiscard]] size_t times_logged(std::string_view text) const {
    const std::string log = read_file(folder / "log");
    size_t count = 0;
    for (size_t at = 0; (at = log.find(text, at)) != std::string::npos; ++at) ++count;
    return count;
  }

  // Five jobs that all hold the key before the first has been proved.
  std::vector<Ticket> queue_five() {
    std::vector<Ticket> tickets = {hold(job(kPorep, "first"))};
    while (tickets.size() < 5) tickets.push_back(engine->submit(job(kPorep, "next")));
    EXPECT_TRUE(eventually([&] { return key(kPorep).users == 5; }));
    gpu[0].step_gate.open();
    return tickets;
  }
};

TEST_F(KeyFolder, AnOpenKeyOutlastsItsFileUntilAReplacementHasOpened) {
  capture_log();
  start();
  EXPECT_TRUE(is_proved());
  remove(files(kPorep).params);
  EXPECT_TRUE(is_proved());
  EXPECT_EQ(key(kPorep).state, KeyState::kMissing);
  EXPECT_TRUE(key(kPorep).can_prove());
  EXPECT_EQ(times_logged("proofs go on with the key that is open"), 1);

  write_file(files(kPorep).params, "half of a copy");
  EXPECT_TRUE(is_proved());
  EXPECT_EQ(key(kPorep).state, KeyState::kDamaged);
  write_file(files(kPorep).params.string() + ".aria2", "");
  put_good_key();
  EXPECT_TRUE(is_proved());
  EXPECT_EQ(key(kPorep).state, KeyState::kArriving);
  EXPECT_EQ(gpu[0].loads, 1);

  fs::remove(files(kPorep).params.string() + ".aria2");
  EXPECT_TRUE(is_proved());
  EXPECT_EQ(key(kPorep).state, KeyState::kOfficial);
  EXPECT_EQ(gpu[0].loads, 2);
}

TEST_F(KeyFolder, AnEmptiedOneIsNotSaidToFailTheJobsOfOpenKeys) {
  settings.watch_keys = true;
  capture_log();
  set_log_level(LogLevel::kInfo);
  start();
  EXPECT_TRUE(is_proved());
  EXPECT_TRUE(eventually([&] { return times_logged("info  keys found") > 0; }));
  for (const CircuitId id : filecoin::all_circuits()) remove(files(id).params);
  EXPECT_TRUE(eventually([&] { return times_logged("only those that are open can prove") == 1; }));
  EXPECT_TRUE(is_proved());
}

TEST_F(KeyFolder, AStaleMarkOfADownloadLosesNoProof) {
  write_file(files(kPorep).params.string() + ".aria2", "");
  start();
  EXPECT_FALSE(key(kPorep).can_prove());
  EXPECT_TRUE(is_proved());
}

TEST_F(KeyFolder, OneThatHangsHoldsUpOnlyTheJobsThatNeedIt) {
  settings.key_patience = std::chrono::milliseconds(1);
  start();
  engine->preload(kPorep, no_work);
  // As a GPU's would be, so that proofs read nothing.
  gpu[0].holds_points = true;
  EXPECT_TRUE(is_proved());

  const std::string good = read_file(tiny_key().paths.params);
  disk.shut();
  write_file(files(kPorep).params, good);
  const Ticket cold = engine->submit(job(kWindow, "cold"));
  ASSERT_TRUE(eventually([&] { return disk.waiting() >= 2; }));
  EXPECT_TRUE(is_proved());
  EXPECT_EQ(key(kPorep).tier, engine::Tier::kHot);
  EXPECT_TRUE(reaches(cold, Stage::kKeyLoad));
  cold.cancel();
  EXPECT_TRUE(cold.wait().cancelled());
  engine.reset();
  EXPECT_GE(disk.waiting(), 2);
}

TEST_F(KeyFolder, ADiskThatHangsIsBlamedAndTheCardStays) {
  settings.stall_timeout = std::chrono::seconds(1);
  start();
  const Ticket ticket = hold(job(kPorep, "a"));
  disk.shut();
  gpu[0].step_gate.open();
  ASSERT_TRUE(ticket.wait().error);
  EXPECT_THAT(ticket.wait().error->what(), HasSubstr("the disk does not answer"));
  EXPECT_THAT(ticket.wait().error->what(), HasSubstr("porep-2k.params"));
  EXPECT_EQ(engine->problem(), "");
  EXPECT_THAT(engine->status().unready(), HasSubstr("every card hangs in a read of"));
  disk.open();
  EXPECT_TRUE(is_proved());
}

TEST_F(KeyFolder, AGoodKeyThatArrivesDuringTheDiagnosisIsUsed) {
  corrupt_key(kPorep);
  start();
  const Ticket ticket = hold(job(kPorep, "a"));
  gpu[0].step_gate.admit_one();
  gpu[0].step_gate.admit_one();
  ASSERT_TRUE(eventually([&] { return gpu[0].loads == 2; }));  // the diagnosis has its copy
  put_good_key();
  gpu[0].step_gate.open();
  EXPECT_TRUE(proves(ticket.wait().proof, 1));
  EXPECT_TRUE(is_proved());
  EXPECT_EQ(key(kPorep).state, KeyState::kOfficial);
}

TEST_F(KeyFolder, TheVerdictOnACorruptKeyReachesQueuedJobs) {
  corrupt_key(kPorep);
  start();
  for (const Ticket& ticket : queue_five()) {
    ASSERT_TRUE(ticket.wait().error);
    EXPECT_THAT(ticket.wait().error->what(), HasSubstr("is corrupt: its digest is"));
  }
  EXPECT_EQ(gpu[0].loads, 2);  // the key, and the copy of one diagnosis
  // Two each for the first job, its diagnosis, and the job whose witness was made ahead.
  EXPECT_LE(gpu[0].steps, 6);
  EXPECT_EQ(key(kPorep).state, KeyState::kDamaged);
}

TEST_F(KeyFolder, SoDoesTheVerdictOnAPointOffTheCurve) {
  flip_bit(files(kPorep).params, tiny_key().plain->queries[groth16::kH].offset + 90);
  start();
  for (const Ticket& ticket : queue_five()) {
    ASSERT_TRUE(ticket.wait().error);
    EXPECT_THAT(ticket.wait().error->what(), HasSubstr("not on the curve"));
  }
  EXPECT_LE(gpu[0].steps, 4);
  EXPECT_THAT(key(kPorep).problem, HasSubstr("not on the curve"));
  put_good_key();
  EXPECT_TRUE(becomes(KeyState::kOfficial));
  EXPECT_TRUE(is_proved());
}

TEST_F(KeyFolder, ThePlainKeyTakesOverFromADerivedKeyThatRots) {
  add_derived_key(kPorep);
  start();
  EXPECT_TRUE(engine->prove(job(kPorep, "a")).used_derived_key);
  flip_bit(files(kPorep).derived, tiny_key().derived->queries[groth16::kH].offset + 90);
  for (int i = 0; i < 2; ++i) {
    const engine::Outcome outcome = engine->prove(job(kPorep, "a"));
    EXPECT_TRUE(proves(outcome.proof, 1));
    EXPECT_FALSE(outcome.used_derived_key);
  }
}

TEST_F(KeyFolder, APassingFaultDoesNotCostTheDerivedKey) {
  add_derived_key(kPorep);
  gpu[0].wrong_sums = 1;
  start();
  const engine::Outcome outcome = engine->prove(job(kPorep, "a"));
  EXPECT_TRUE(proves(outcome.proof, 1));
  EXPECT_TRUE(outcome.used_derived_key);
}

TEST_F(KeyFolder, AnErrorWhileWarmingIsReported) {
  capture_log();
  gpu[0].warming_fails = true;
  start();
  EXPECT_TRUE(is_proved());
  EXPECT_EQ(times_logged("pinning failed"), 1);
}

TEST_F(KeyFolder, ADerivedKeyThatCouldNotBeReadIsTriedAgain) {
  add_derived_key(kPorep);
  start();
  unreadable_inode = keys::list_file(files(kPorep).derived).id.inode;
  for (int i = 0; i < 2; ++i) EXPECT_FALSE(engine->prove(job(kPorep, "a")).used_derived_key);
  EXPECT_EQ(gpu[0].loads, 1);
  unreadable_inode = 0;
  EXPECT_TRUE(engine->prove(job(kPorep, "b")).used_derived_key);
}

TEST_F(KeyFolder, AReadThatHangsIsNotTakenForTheStallOfAnotherCard) {
  settings.stall_timeout = std::chrono::seconds(1);
  settings.key_patience = std::chrono::milliseconds(1);
  start();
  gpu[0].step_gate.silent = true;
  const Ticket stalled = hold(job(kPorep, "stalled"));
  disk.shut();
  const Ticket cold = engine->submit(job(kWindow, "cold"));
  ASSERT_TRUE(stalled.wait().error);
  EXPECT_THAT(stalled.wait().error->what(), HasSubstr("it stalled"));
  cold.cancel();
}

using Readiness = KeyFolder;

TEST_F(Readiness, ACircuitThatWasServedStaysRequired) {
  start();
  EXPECT_EQ(engine->status().unready(), "");
  remove(files(kWindow).params);
  ASSERT_TRUE(eventually([&] { return !engine->status().unready().empty(); }));
  EXPECT_THAT(engine->status().unready(), HasSubstr("cannot prove wpost-2k"));
  EXPECT_TRUE(key(kWindow).is_required);

  settings.key_history = engine->key_history();
  start();
  EXPECT_THAT(engine->status().unready(), HasSubstr("wpost-2k is missing"));
  settings.require = {{kPorep}};
  start();
  EXPECT_EQ(engine->status().unready(), "");
}

TEST_F(Readiness, APostThatFindsNoKeyMakesItRequired) {
  remove(files(kWindow).params);
  start();
  EXPECT_THROW(engine->prove(job({Kind::kWindowPost, 8 << 20}, "another miner's")), Error);
  EXPECT_EQ(engine->status().unready(), "");
  EXPECT_THROW(engine->prove(job(kWindow, "ours")), Error);
  EXPECT_THAT(engine->status().unready(), HasSubstr("cannot prove wpost-2k"));
}

TEST_F(Readiness, NeedsACardWithRoom) {
  gpu[0].scratch_bytes = gpu[0].limit_bytes + 1;
  start();
  EXPECT_THAT(engine->status().unready(), HasSubstr("needs a VRAM limit of at least"));
}

TEST_F(Readiness, AHoleIsFoundBeforeAnyJobAndASoundKeyIsReadOnce) {
  settings.watch_keys = settings.checks_keys = true;
  corrupt_key(kWindow);
  start();
  ASSERT_TRUE(eventually([&] { return key(kWindow).state == KeyState::kDamaged; }));
  EXPECT_THAT(engine->status().unready(), HasSubstr("is corrupt: its digest is"));
  write_file(files(kWindow).params, read_file(tiny_key().paths.params));
  ASSERT_TRUE(eventually([&] { return engine->key_history().checked.size() == 5; }));
  EXPECT_EQ(engine->status().unready(), "");

  settings.key_history = engine->key_history();
  params_digest = "what no second reading would find";
  start();
  EXPECT_TRUE(is_proved(kWindow));
  EXPECT_EQ(engine->status().unready(), "");
}

}  // namespace
}  // namespace filprove::toy
