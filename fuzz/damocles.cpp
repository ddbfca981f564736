// A line for the Damocles processor.
#include "frontends/damocles/messages.h"
#include "target.h"

namespace filprove::fuzz {

std::vector<std::string> seeds() {
  std::string prover = "[232,7";
  for (int i = 0; i < 30; ++i) prover += ",0";
  return {R"({"id":1,"task":{"miner_id":1000,"sector_id":7,"prover_id":)" + prover +
              R"(],"c1out":{"registered_proof":"StackedDrg2KiBV1_1","vanilla_proofs":{}}}})",
          R"({"id":2,"task":{"registered_proof":"StackedDrg2KiBV1","vannilla_proofs":[[1,255],[]],)"
          R"("comm_r_old":[1],"comm_r_new":[2],"comm_d_new":[3]}})"};
}

void try_input(std::string_view input) {
  using namespace frontends;
  std::ignore = find_id(input);
  std::string line(input);
  for (const auto kind : {filecoin::Kind::kPorep, filecoin::Kind::kSnap}) {
    accepts(Fault::kInput,
            [&] { damocles::read_task(kind, JsonText::of(line, "request").object()["task"]); });
  }
}

}  // namespace filprove::fuzz
