// drain: empties a daemon of sealing.
#include <nlohmann/json.hpp>

#include "base/pause.h"
#include "cli/commands.h"
#include "cli/console.h"
#include "cli/setup.h"

namespace filprove::cli {
namespace {

struct Drain {
  void declare(Command& command) {
    add_server_flags(command);
    command.flag("--undo", undo, "Take sealing again");
    command.footer("Without --server it asks at daemon.listen of the configuration file.");
    command.uses({"--config", "--json"});
    command.examples({"drain", "drain --undo --server 10.0.0.5:9820"});
  }

  [[nodiscard]] int run(const Options& options) const {
    const auto client = connect(with_default_server(options));
    InterruptibleWork work;
    const uint64_t jobs =
        client->drain(undo ? frontends::DrainStep::kUndo : frontends::DrainStep::kBegin);
    for (uint64_t left = jobs; !undo && left > 0;
         left = client->drain(frontends::DrainStep::kCount)) {
      work.progress("finishing the sealing jobs", jobs - std::min(left, jobs), jobs);
      pause_for(std::chrono::milliseconds(200), work);
    }
    if (options.json) {
      print_json({{"drained", !undo}, {"finished_jobs", undo ? 0 : jobs}});
    } else {
      print_line(
          undo ? "The daemon takes sealing again."
               : "No sealing is left. The daemon takes only PoSt until `filprove drain --undo`.");
    }
    return kDone;
  }

  bool undo = false;
};

}  // namespace

void add_drain(Command& parent) {
  parent.add<Drain>("drain", "Stop a daemon's sealing, and wait until none is left");
}

}  // namespace filprove::cli
