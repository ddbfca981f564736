// Short values as people type them: sizes, durations, miners, commitments and circuit names.
#include "base/bytes.h"
#include "filecoin/circuit_id.h"
#include "filecoin/spelling.h"
#include "target.h"

namespace filprove::fuzz {

std::vector<std::string> seeds() {
  return {"32GiB",
          "1.5 tib",
          "4096",
          "18446744073709551615",
          "1h30m",
          "250 ms",
          "f01000",
          "porep-32g",
          "0x" + std::string(64, 'a'),
          "baga6ea4seaqao7s73y24kcutaosvacpdjgfe5pw76ooefnyqw4ynr3d2y6x2mpq"};
}

void try_input(std::string_view input) {
  uint64_t number = 0;
  if (accepts(Fault::kUsage, [&] { number = parse_size(input); })) {
    require(parse_size(std::to_string(number)) == number, "a size does not read back");
    require(!format_size(number).empty(), "a size has no spelling");
  }
  if (accepts(Fault::kUsage, [&] { number = filecoin::parse_miner(input, "miner"); })) {
    require(filecoin::parse_miner(concat("f0", number), "miner") == number,
            "a miner does not read back");
  }
  accepts(Fault::kUsage, [&] { require(parse_duration(input).count() >= 0, "negative duration"); });
  accepts(Fault::kUsage, [&] {
    require(filecoin::CircuitId::parse(input).sector_bytes != 0, "a circuit has no size");
  });
  for (const auto kind : {filecoin::Commitment::kSealed, filecoin::Commitment::kUnsealed}) {
    accepts(Fault::kUsage, [&] {
      require(parse_commitment(input, kind, "commitment").size() == 32, "a commitment's length");
    });
  }
}

}  // namespace filprove::fuzz
