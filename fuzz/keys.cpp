// The same bytes as a .vk, a .params, a .derived file and a checkpoint of a tiny circuit, and as a
// proof.
#include <fstream>

#include "base/log.h"
#include "cpu/backend.h"
#include "groth16/derivation/checkpoint.h"
#include "groth16/derived_key.h"
#include "groth16/dev_key.h"
#include "groth16/proof.h"
#include "support/toy_circuit.h"
#include "target.h"

namespace filprove::fuzz {
namespace {

struct Fixture {
  Fixture() {
    set_log_level(LogLevel::kOff);
    Work work;
    const groth16::Trapdoor trapdoor{Fr(2), Fr(3), Fr(5), Fr(7), Fr(11), Fr(13), Fr(17)};
    generate_key(*circuit, trapdoor, paths, *cpu::open_backend(), work);
    key = groth16::ProvingKey::open(paths.params, circuit);
  }

  std::shared_ptr<const r1cs::Circuit> circuit = toy::random_circuit(1, 1, 1, 1);
  toy::Folder folder;
  groth16::KeyPaths paths{folder / "key.params", folder / "key.vk", folder / "key.derived"};
  groth16::ProvingKey key;
};

const Fixture& fixture() {
  static const Fixture made;
  return made;
}

template <class Group>
void read_all(const groth16::PointArray& array) {
  std::vector<Affine<Group>> points(array.count);
  array.read(0, std::span(points));
}

void read_queries(const groth16::ProvingKey& key) {
  for (const auto query : {groth16::kH, groth16::kL, groth16::kA, groth16::kB1}) {
    read_all<Group1>(key.queries[query]);
  }
  read_all<Group2>(key.queries[groth16::kB2]);
}

}  // namespace

std::vector<std::string> seeds() {
  const auto& [params, vk, derived] = fixture().paths;
  const groth16::VerifyingKey& points = fixture().key.vk;
  Work work;
  const groth16::derivation::Checkpoint checkpoint(
      fixture().folder / "seed", fixture().key, groth16::derivation::Plan(fixture().key, 1), work);
  return {read_file(params), read_file(vk), read_file(derived), read_file(checkpoint.file().path()),
          groth16::Proof{points.alpha_g1, points.beta_g2, points.delta_g1}.encode()};
}

void try_input(std::string_view input) {
  const std::filesystem::path path = fixture().folder / "input";
  std::filesystem::remove(path);
  std::ofstream(path, std::ios::binary) << input;

  Work work;
  accepts(Fault::kKey, [&] { groth16::VerifyingKey::read(path); });
  accepts(Fault::kKey, [&] { read_queries(groth16::ProvingKey::open(path, fixture().circuit)); });
  accepts(Fault::kKey, [&] { read_queries(with_derived_key(fixture().key, path, work)); });
  const std::filesystem::path derived = fixture().folder / "resumed";
  std::filesystem::rename(path, groth16::checkpoint_path(derived));
  static const groth16::derivation::Plan plan(fixture().key, 1);
  const groth16::derivation::Checkpoint checkpoint(derived, fixture().key, plan, work);
  if (!checkpoint.is_sealed()) std::ignore = checkpoint.recorded(plan.pieces() - 1);
  accepts(Fault::kInput, [&] {
    require(groth16::Proof::decode(input).encode() == input, "a proof has two encodings");
  });
}

}  // namespace filprove::fuzz
