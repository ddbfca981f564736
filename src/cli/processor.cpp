// processor: Damocles's way to the daemon.
#include "frontends/damocles/processor.h"

#include "cli/commands.h"
#include "cli/setup.h"
#include "frontends/damocles/messages.h"

namespace filprove::cli {
namespace {

struct Processor {
  void declare(Command& command) {
    command.text("STAGE", stage, "", "c2 or snap_prove").required();
    add_server_flags(command);
    command.footer(
        "Damocles starts this and talks to it on stdin and stdout. Without --server the work goes "
        "to daemon.listen of the configuration file.");
    command.uses({"--config"});
    command.examples({"processor c2", "processor snap_prove --server 10.0.0.5:9820"});
  }

  [[nodiscard]] int run(const Options& options) const {
    const filecoin::Kind kind = frontends::damocles::parse_stage(stage);
    const Options client = with_default_server(options);
    // A wrong address or TLS file shows now, and not at the first sector.
    connect(client);
    // A connection of its own spares each attempt gRPC's growing pauses between reconnections.
    frontends::damocles::run_processor(kind, [&](engine::Submission submission) {
      return connect(client)->prove(std::move(submission)).proof;
    });
    return kDone;
  }

  std::string stage;
};

}  // namespace

void add_processor(Command& parent) {
  parent.add<Processor>("processor", "Pass Damocles's proofs to a daemon");
}

}  // namespace filprove::cli
