// The commands that need only a circuit's name: circuit and sample.
#include <nlohmann/json.hpp>

#include "base/bytes.h"
#include "base/file.h"
#include "cli/commands.h"
#include "cli/console.h"
#include "cli/setup.h"
#include "filecoin/statement.h"
#include "groth16/proving_key.h"
#include "r1cs/digest.h"
#include "server/request_file.h"

namespace filprove::cli {

int run_circuit(const Options& options) {
  const auto id = filecoin::CircuitId::parse(options.circuit);
  const auto circuit = filecoin::compiled_circuit(id);
  Json result = {{"circuit", id.name()},
                 {"partitions", id.partitions()},
                 {"rows", circuit->rows},
                 {"inputs", circuit->inputs},
                 {"aux", circuit->aux},
                 {"aux_in_a", groth16::query_size(*circuit, groth16::kA)},
                 {"aux_in_b", groth16::query_size(*circuit, groth16::kB1)},
                 {"domain", circuit->domain()},
                 {"key_bytes", groth16::key_file_bytes(*circuit)}};
  if (options.digest) {
    ConsoleWork work;
    result["digest"] = r1cs::circuit_digest(*circuit, work);
  }
  if (options.json) {
    print_json(result);
    return kDone;
  }
  Table table("ll");
  for (const auto& [name, value] : result.items()) {
    table.add({name, value.is_string() ? value.get<std::string>() : value.dump()});
  }
  table.print();
  return kDone;
}

int run_sample(const Options& options) {
  const auto id = filecoin::CircuitId::parse(options.circuit);
  require_writable(options.out);
  ConsoleWork work;
  const std::string text =
      server::request_to_json({.request = filecoin::make_sample(id, options.seed, work),
                               .request_id = concat("sample-", id.name(), "-", options.seed)});
  write_file(options.out, text);
  if (options.json) {
    print_json({{"circuit", id.name()},
                {"seed", options.seed},
                {"out", options.out},
                {"bytes", text.size()}});
  } else {
    print_text("wrote a ", id.name(), " request of ", format_size(text.size()), " to ",
               options.out);
  }
  return kDone;
}

}  // namespace filprove::cli
