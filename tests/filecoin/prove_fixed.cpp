// prove_fixed REQUEST PARAMS_DIR U V [cpu|cuda]: prints in hex the proof that has this blinding in
// every partition. Such a proof does not hide its witness; it serves to compare provers.
#include <cstdio>

#include "base/file.h"
#include "cpu/backend.h"
#include "cuda/backend.h"
#include "filecoin/statement.h"
#include "frontends/cuzk/request_file.h"
#include "groth16/derived_key.h"
#include "groth16/prover.h"

namespace filprove {
namespace {

std::unique_ptr<groth16::Backend> open_backend(std::string_view name) {
  if (name == "cpu") return cpu::open_backend();
  if (name != "cuda") fail(Fault::kUsage, "the back end must be cpu or cuda");
  const cuda::Survey survey = cuda::survey();
  if (survey.cards.empty()) fail(Fault::kDevice, survey.problem);
  const cuda::Card& card = survey.cards.front();
  return cuda::open_backend({.ordinal = card.ordinal, .limit_bytes = card.total_bytes / 4 * 3});
}

groth16::ProvingKey open_key(const std::filesystem::path& folder, filecoin::CircuitId id,
                             Work& work) {
  const auto params = folder / official_key(id).params_name;
  const auto derived = groth16::derived_key_path(params);
  auto key = groth16::ProvingKey::open(params, compiled_circuit(id));
  return exists(derived) ? with_derived_key(key, derived, work) : key;
}

void print_proofs(const filecoin::Statement& statement, const std::filesystem::path& folder,
                  const groth16::Blinding& blinding, groth16::Backend& backend) {
  Work work;
  const filecoin::CircuitId id = statement.circuit_id();
  const auto key = std::make_shared<const groth16::ProvingKey>(open_key(folder, id, work));
  std::fprintf(stderr, "prove_fixed: %s key on %s\n", key->is_derived() ? "derived" : "plain",
               backend.info().name.c_str());
  const auto loaded = backend.load(key);
  loaded->warm(0, work);

  std::vector<r1cs::Witness> witnesses;
  for (uint32_t i = 0; i < id.partitions(); ++i) witnesses.push_back(statement.witness(i, work));
  const auto proofs = prove(*key, *loaded, witnesses, work, std::vector(id.partitions(), blinding));
  for (uint32_t i = 0; i < id.partitions(); ++i) {
    if (!verify(key->vk, proofs[i], statement.public_inputs(i))) {
      fail(Fault::kMachine, "the proof of partition ", i, " is invalid");
    }
    for (const char byte : proofs[i].encode()) std::printf("%02x", static_cast<uint8_t>(byte));
  }
  std::puts("");
}

}  // namespace
}  // namespace filprove

int main(int argc, char** argv) try {
  using namespace filprove;
  if (argc != 5 && argc != 6) {
    fail(Fault::kUsage, "usage: prove_fixed REQUEST PARAMS_DIR U V [cpu|cuda]");
  }
  const auto statement = parse(frontends::request_from_json(read_file(argv[1])).request);
  print_proofs(*statement, argv[2], {Fr(std::stoull(argv[3])), Fr(std::stoull(argv[4]))},
               *open_backend(argc == 6 ? argv[5] : "cpu"));
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "prove_fixed: %s\n", error.what());
  return 1;
}
