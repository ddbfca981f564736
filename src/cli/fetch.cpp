// params fetch.
#include "keys/fetch/fetch.h"

#include <nlohmann/json.hpp>

#include "base/bytes.h"
#include "cli/commands.h"
#include "cli/console.h"
#include "cli/setup.h"

namespace filprove::cli {
namespace {

struct Fetch {
  void declare(Command& command) {
    command.list("ID", names, "", "A sector size, such as 32GiB, or a circuit, such as porep-32g")
        .circuit_name()
        .required();
    command
        .list("--gateway", settings.gateways, "URL",
              "Where to fetch from; repeat it for fallbacks [IPFS_GATEWAY, or those below]")
        .one_at_a_time();
    command.text("--manifest", manifest, "FILE", "A parameters.json [the official one]");
    command.number("--connections", settings.connections, "Connections at a time [8]", 1, 64);
    command.number("--retries", settings.retries,
                   "Further rounds of all gateways while nothing arrives [5]", 0, 1'000'000);
    command.text("--timeout", timeout, "DURATION", "How long a connection may stall [30s]");
    std::string defaults = "Default gateways, in this order:";
    for (const char* url : keys::kDefaultGateways) defaults += concat("\n  ", url);
    command.footer(defaults);
    command.uses({"--config", "--params", "--json"});
    command.examples({"params fetch 32GiB",
                      "params fetch wpost-32g winning-32g --gateway http://10.0.0.5/ipfs/"});
  }

  [[nodiscard]] int run(const Options& options) const {
    const std::filesystem::path folder = configuration(options).engine.keys.path;
    keys::FetchSettings chosen = settings;
    if (!timeout.empty()) {
      using namespace std::chrono_literals;
      chosen.patience = std::chrono::ceil<std::chrono::seconds>(parse_duration(timeout));
      if (chosen.patience < 1s || chosen.patience > 24h) {
        fail(Fault::kUsage, "--timeout must be from 1s to 24h");
      }
    }
    const keys::Manifest entries = keys::select_entries(
        manifest.empty() ? keys::official_manifest() : keys::read_manifest(manifest), names);

    InterruptibleWork work;
    Json files = Json::array();
    keys::fetch_files(entries, folder, chosen, work, [&](const keys::FetchedFile& file) {
      const bool was_there = file.gateway.empty();
      files.push_back({{"name", file.name},
                       {"bytes", file.bytes},
                       {"gateway", was_there ? Json() : Json(file.gateway)}});
      if (options.json) return;
      print_text(file.title, ": ", format_size(file.bytes), ", ",
                 was_there ? "already there" : "fetched from " + file.gateway);
    });
    if (options.json) {
      print_json({{"folder", folder.string()}, {"files", files}});
    } else {
      print_text("every file has its digest, in ", folder.string(),
                 "; next: filprove doctor --full");
    }
    return kDone;
  }

  std::vector<std::string> names;
  std::string manifest;
  std::string timeout;
  keys::FetchSettings settings;
};

}  // namespace

void add_params_fetch(Command& parent) { parent.add<Fetch>("fetch", "Download keys"); }

}  // namespace filprove::cli
