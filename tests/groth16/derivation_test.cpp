// Deriving a key on the CPU. The expected file comes from the trapdoor, by scalar arithmetic alone.
#include "groth16/derivation/derive.h"
#include "groth16/derived_file.h"
#include "support/derivation_cases.h"

namespace filprove::groth16 {
namespace {

using toy::FailsWith;

class Derivation : public testing::Test {
 protected:
  // Of each of the seven passes of the transforms.
  static constexpr int kPieces = 8;

  void stop_after(int programs) {
    toy::StoppingRun run(*backend, programs);
    EXPECT_THAT([&] { derive_key(*key.plain, path, std::ref(run), work); },
                FailsWith(Fault::kCancelled, "stop"));
    EXPECT_FALSE(exists(path));
  }

  // Returns how many programs it took.
  int finish() {
    toy::StoppingRun run(*backend);
    derive_key(*key.plain, path, std::ref(run), work);
    EXPECT_TRUE(read_file(path) == read_file(key.paths.derived));
    EXPECT_FALSE(exists(checkpoint));
    remove(path);
    return run.count();
  }

  // Flips a bit in one of the checkpoint's arrays of n points: H', L' and two more.
  void damage_array(uint64_t array) {
    toy::flip_bit(checkpoint,
                  kDerivedHeaderBytes + (array * key.circuit->domain() * G1Affine::kBytes) + 50);
  }

  Work work;
  std::unique_ptr<Backend> backend = cpu::open_backend();
  toy::Key key{toy::random_circuit(3, 8, 3, 2), *backend};
  std::filesystem::path path = key.folder / "again.derived";
  std::filesystem::path checkpoint = key.folder / "again.derived.partial";
};

TEST_F(Derivation, EqualsTheTrapdoorsKeyAtEverySize) {
  for (const auto& circuit : {toy::random_circuit(1, 0, 1, 1), toy::random_circuit(1, 1, 1, 1),
                              toy::random_circuit(2, 2, 0, 4), toy::packing_circuit(),
                              toy::random_circuit(4, 5, 30, 4)}) {
    for (const auto& version : {circuit, toy::with_usual_values(*circuit)}) {
      const toy::Key other(version, *backend);
      derive_key(*other.plain, path, *backend, work);
      EXPECT_TRUE(read_file(path) == read_file(other.paths.derived)) << circuit->domain();
    }
  }
}

TEST_F(Derivation, OfVersion2MendsAnyArrayAfterAnyPass) {
  const toy::Key other(toy::with_usual_values(*toy::random_circuit(3, 2, 3, 2)), *backend);
  toy::StoppingRun whole(*backend);
  derive_key(*other.plain, path, std::ref(whole), work);
  for (int done = 3; done < whole.count(); done += 7) {
    toy::StoppingRun run(*backend, done);
    EXPECT_THROW(derive_key(*other.plain, path, std::ref(run), work), Error);
    const uint64_t array_bytes = other.circuit->domain() * G1Affine::kBytes;
    for (const uint64_t array : {done % 5, (done + 2) % 5}) {
      toy::flip_bit(checkpoint, kDerivedHeaderBytes + (array * array_bytes) + 50);
    }
    derive_key(*other.plain, path, *backend, work);
    EXPECT_TRUE(read_file(path) == read_file(other.paths.derived)) << done;
  }
}

TEST_F(Derivation, ResumesAfterAnyPieceWithoutRepeatingOne) {
  const int all = finish();
  for (int done = 1; done < all; ++done) stop_after(1);
  EXPECT_EQ(finish(), 1);
}

TEST_F(Derivation, MakesAgainWhatADamagedCheckpointLost) {
  const int all = finish();
  // A piece of the pass in progress.
  stop_after(3);
  damage_array(2);
  EXPECT_EQ(finish(), all - 2);

  // A piece of H', whose own input has been overwritten since, and so has to be made again too.
  stop_after(4 * kPieces);
  damage_array(0);
  EXPECT_EQ(finish(), all - (4 * kPieces) + 1 + kPieces);

  // A piece of U. Its three passes from H' overwrite Q, whose first pass is still there.
  stop_after(7 * kPieces);
  damage_array(2);
  EXPECT_EQ(finish(), all - (7 * kPieces) + (3 * kPieces) + kPieces);
}

TEST_F(Derivation, StartsAnewFromACheckpointThatItCannotUse) {
  const int all = finish();
  for (const uint64_t byte : {3, 19, 30}) {  // in the magic, the version and the source's digest
    stop_after(2);
    toy::flip_bit(checkpoint, byte);
    EXPECT_EQ(finish(), all);
  }
  stop_after(2);
  resize_file(checkpoint, file_size(checkpoint) - 1);
  EXPECT_EQ(finish(), all);
}

TEST_F(Derivation, FinishesACommitThatWasCutShort) {
  for (const std::string& tail : {std::string(), std::string(5000, 'x')}) {
    write_file(checkpoint, read_file(key.paths.derived) + tail);
    EXPECT_EQ(finish(), 0);
  }
  write_file(checkpoint, read_file(key.paths.derived));
  damage_array(0);
  EXPECT_GT(finish(), 7 * kPieces);
}

TEST_F(Derivation, LeavesNothingIfItDidNothing) {
  stop_after(0);
  EXPECT_FALSE(exists(checkpoint));
}

TEST_F(Derivation, RefusesASecondRunAtTheSameTime) {
  stop_after(2);
  const auto meanwhile = [&](const ProgramCall&) { derive_key(*key.plain, path, *backend, work); };
  EXPECT_THAT([&] { derive_key(*key.plain, path, meanwhile, work); },
              FailsWith(Fault::kMachine, "another process is deriving"));
  EXPECT_TRUE(exists(checkpoint));
}

TEST_F(Derivation, ForgetsWorkThatCameFromACorruptKeyOrAFaultyDevice) {
  const int all = finish();
  const uint64_t point = key.plain->queries[kL].offset + G1Affine::kBytes;
  toy::flip_bit(key.paths.params, point + 20);
  EXPECT_THAT([&] { derive_key(*key.plain, path, *backend, work); },
              FailsWith(Fault::kKey, concat("key.params is corrupt: the point at byte ", point)));
  toy::flip_bit(key.paths.params, point + 20);
  EXPECT_EQ(finish(), all);

  const auto faulty = [&](const ProgramCall& call) {
    call.run_on(*backend, work);
    call.outputs[20] ^= 1;
  };
  EXPECT_THAT([&] { derive_key(*key.plain, path, faulty, work); },
              FailsWith(Fault::kMachine, "suspect the disk, the memory or the GPU"));
  EXPECT_EQ(finish(), all);
}

}  // namespace
}  // namespace filprove::groth16
