// A C1, as a request's vanilla proof and as an --input file.
#include "filecoin/porep/c1.h"

#include "filecoin/spelling.h"
#include "statement.h"

namespace filprove::fuzz {

std::vector<std::string> seeds() {
  const std::string wrapped = sample_of("porep-2k").vanilla_proof;
  const std::string bare(filecoin::porep::Envelope::read(wrapped).inner);
  const std::string no_proofs =
      R"({"registered_proof":"StackedDrg2KiBV1","vanilla_proofs":{"StackedDrg2KiBV1":[[{},{}]]})" +
      bare.substr(bare.rfind(R"(,"comm_r":)"));
  return {wrapped, bare, no_proofs,
          filecoin::porep::write_envelope(no_proofs, 1, filecoin::kSectorSizes[0]),
          "\xef\xbb\xbf{\"Miner\": \"f01000\", \"Phase1Out\": \"e3\\/\\n0\\u003d\"}\r\n"};
}

void try_input(std::string_view input) {
  static const filecoin::Request sample = sample_of("porep-2k");
  try_request({.vanilla_proof = std::string(input),
               .sector_number = sample.sector_number,
               .miner_id = sample.miner_id});
  accepts(Fault::kInput,
          [&] { filecoin::porep_request(input, sample.miner_id, sample.sector_number); });
}

}  // namespace filprove::fuzz
