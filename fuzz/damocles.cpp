// A line for the Damocles processor.
#include "frontends/damocles/stages.h"
#include "target.h"

namespace filprove::fuzz {

std::vector<std::string> seeds() {
  std::string prover = "[232,7";
  for (int i = 0; i < 30; ++i) prover += ",0";
  return {R"({"id":1,"task":{"miner_id":1000,"sector_id":7,"prover_id":)" + prover +
              R"(],"c1out":{"registered_proof":"StackedDrg2KiBV1_1","vanilla_proofs":{}}}})",
          R"({"id":2,"task":{"registered_proof":"StackedDrg2KiBV1","vannilla_proofs":[[1,255],[]],)"
          R"("comm_r_old":[1],"comm_r_new":[2],"comm_d_new":[3]}})",
          R"({"id":3,"task":{"registered_proof":"StackedDrg2KiBV1","sector_path":"a",)"
          R"("piece_infos":[{"size":254,"commitment":)" +
              prover + "]}]}}",
          R"({"id":4,"task":{"proof_type":"StackedDrgWindow2KiBV1_2","miner_id":1,"seed":[1],)"
          R"("replicas":[{"sector_id":1,"cache_dir":"a","sealed_file":"b","comm_r":)" +
              prover + "]}]}}"};
}

void try_input(std::string_view input) {
  using namespace frontends;
  std::ignore = find_id(input);
  std::string line(input);
  using enum damocles::Stage;
  for (const auto stage : {kPc2, kC2, kSnapEncode, kSnapProve, kWindowPost, kWinningPost}) {
    accepts(Fault::kInput, [&] {
      damocles::read_errand(stage, 1, JsonText::of(line, "request").object()["task"]);
    });
  }
}

}  // namespace filprove::fuzz
