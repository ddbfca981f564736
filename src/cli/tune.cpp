// tune: measures the kernels on each card, and stores the choices.
#include <nlohmann/json.hpp>

#include "base/bytes.h"
#include "cli/commands.h"
#include "cli/console.h"
#include "cli/setup.h"

namespace filprove::cli {
namespace {

Json tune_card(const cuda::Options& card, bool prints, Work& work) {
  const auto backend = cuda::open_backend(card);
  const std::vector<groth16::Measurement> measurements = backend->measure(work);
  const groth16::DeviceInfo info = backend->info();
  Json timings = Json::array();
  Table table("llrl");
  for (const groth16::Measurement& one : measurements) {
    timings.push_back({{"trial", one.trial},
                       {"settings", one.settings},
                       {"seconds", one.seconds},
                       {"chosen", one.is_chosen}});
    table.add({one.trial, one.settings, format_duration(std::chrono::duration<double>(one.seconds)),
               one.is_chosen ? "chosen" : ""});
  }
  if (prints) {
    print_text("gpu", info.ordinal, ": ", info.name);
    table.print();
    print_text("tuning: ", info.tuning);
  }
  return {{"ordinal", info.ordinal},
          {"name", info.name},
          {"tuning", info.tuning},
          {"timings", timings}};
}

struct Tune {
  static void declare(Command& command) {
    add_state_flag(command);
    command.uses({"--config", "--vram-limit", "--json"});
    command.examples({"tune", "tune -c /etc/filprove.toml --state /var/lib/filprove"});
    command.footer(
        "Run it while nothing else uses the cards. A daemon does the same when it is idle.");
  }

  [[nodiscard]] static int run(const Options& options) {
    daemon::Config config = configuration(options);
    config.devices.backend = engine::BackendChoice::kCuda;
    const std::filesystem::path& folder = config.devices.tuning_folder;
    const std::vector<cuda::Options> cards = engine::choose_cards(config.devices, cuda::survey());
    create_directories(folder);
    require_writable(folder / "any");

    InterruptibleWork work;
    Json report = Json::array();
    for (const cuda::Options& card : cards) {
      report.push_back(tune_card(card, !options.json, work));
    }
    if (options.json) {
      print_json({{"folder", folder.string()}, {"gpus", report}});
    } else {
      print_text("stored in ", folder.string());
    }
    return kDone;
  }
};

}  // namespace

void add_tune(Command& parent) {
  parent.add<Tune>("tune", "Measure the kernels on each card, and store the choices");
}

}  // namespace filprove::cli
