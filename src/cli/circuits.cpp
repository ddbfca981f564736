// The commands that need only a circuit's name: circuit and sample.
#include <nlohmann/json.hpp>

#include "base/bytes.h"
#include "base/file.h"
#include "cli/commands.h"
#include "cli/console.h"
#include "cli/setup.h"
#include "filecoin/statement.h"
#include "frontends/cuzk/request_file.h"
#include "groth16/proving_key.h"
#include "r1cs/digest.h"

namespace filprove::cli {
namespace {

struct Circuit {
  void declare(Command& command) {
    add_circuit_argument(command, circuit_id).required();
    command.flag("--digest", digest, "Also hash every row");
    command.uses({"--json"});
    command.examples({"circuit porep-32g"});
  }
  [[nodiscard]] int run(const Options& options) const;

  std::string circuit_id;
  bool digest = false;
};

int Circuit::run(const Options& options) const {
  const auto id = filecoin::CircuitId::parse(circuit_id);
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
  if (digest) {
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

struct Sample {
  void declare(Command& command) {
    add_circuit_argument(command, circuit_id).required();
    command.text("--out", out, "FILE", "Where the request goes").required();
    command.number("--seed", seed, "The same seed gives the same request [0]");
    command.number("--sectors", sectors, "Of a WindowPoSt [a full partition]", 1, 1'000'000);
    command.flag("--no-data", no_data, "A PoRep of a sector without data").excludes("--sectors");
    command.uses({"--json"});
    command.examples({"sample wpost-2k --out request.json"});
  }
  [[nodiscard]] int run(const Options& options) const;

  std::string circuit_id;
  std::string out;
  uint64_t seed = 0;
  std::optional<uint64_t> sectors;
  bool no_data = false;
};

int Sample::run(const Options& options) const {
  const auto id = filecoin::CircuitId::parse(circuit_id);
  require_writable(out);
  ConsoleWork work;
  const std::string text = frontends::request_to_json(
      {.request = sectors   ? filecoin::make_short_sample(id, seed, *sectors, work)
                  : no_data ? filecoin::make_sample_without_data(id, seed, work)
                            : filecoin::make_sample(id, seed, work),
       .request_id = concat("sample-", id.name(), "-", seed)});
  write_file(out, text);
  if (options.json) {
    print_json({{"circuit", id.name()}, {"seed", seed}, {"out", out}, {"bytes", text.size()}});
  } else {
    print_text("wrote a ", id.name(), " request of ", format_size(text.size()), " to ", out);
  }
  return kDone;
}

}  // namespace

void add_circuit(Command& parent) { parent.add<Circuit>("circuit", "Show a circuit's size"); }

void add_sample(Command& parent) { parent.add<Sample>("sample", "Make a valid request"); }

}  // namespace filprove::cli
