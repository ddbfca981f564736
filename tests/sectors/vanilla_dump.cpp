// vanilla_dump REQUEST FOLDER: reads the vanilla proofs of a PoSt request again, from the sectors
// that the oracle kept in FOLDER, and prints each in base64.
#include <iostream>

#include "base/file.h"
#include "filecoin/bincode.h"
#include "filecoin/porep/base64.h"
#include "frontends/cuzk/request_file.h"
#include "sectors/vanilla.h"

int main(int argc, char** argv) try {
  using namespace filprove;
  if (argc != 3) fail(Fault::kUsage, "usage: vanilla_dump REQUEST FOLDER");
  filecoin::Request post = frontends::request_from_json(read_file(argv[1])).request;
  std::vector<sectors::Replica> replicas;
  for (const std::string& entry : std::exchange(post.vanilla_proofs, {})) {
    filecoin::BincodeReader reader(entry);
    const uint64_t number = reader.integer();
    const std::filesystem::path folder = concat(argv[2], '/', number);
    replicas.push_back({number, reader.element(), folder / "cache", folder / "replica"});
  }
  Work work;
  const sectors::VanillaProofs proofs = sectors::read_vanilla_proofs(post, replicas, work);
  if (!proofs.faults.empty()) fail(Fault::kInput, proofs.faults.begin()->second);
  for (const std::string& entry : proofs.partitions[0].vanilla_proofs) {
    std::string digits;
    filecoin::porep::append_base64(digits, entry);
    std::cout << digits << '\n';
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << "vanilla_dump: " << error.what() << '\n';
  return 1;
}
