// serve: runs the daemon.
#include "daemon/serve.h"

#include "base/environment.h"
#include "base/log.h"
#include "cli/commands.h"
#include "cli/setup.h"

namespace filprove::cli {
namespace {

// As in cuzk, RUST_LOG wins over the flag, and the flag over the file.
void set_up_log(const Options& options, const daemon::Config& config) {
  if (options.log_format.empty() && !config.log_format.empty()) {
    set_log_format(parse_log_format(config.log_format));
  }
  if (options.log_level.empty()) {
    set_log_level(config.log_level.empty() ? LogLevel::kInfo : parse_log_level(config.log_level));
  }
  const std::string filter = environment("RUST_LOG");
  if (filter.empty()) return;
  try {
    set_log_level(parse_log_level(filter));
  } catch (const Error& error) {
    log_warn(concat("RUST_LOG is ignored: ", error.what()));
  }
}

struct Serve {
  void declare(Command& command) {
    add_listener_flags(command);
    add_state_flag(command);
    command.uses(
        {"--config", "--params", "--dev-params", "--backend", "--vram-limit", "--memory-limit"});
    command.examples({"serve", "serve --listen 10.0.0.5:9820 --status-listen 127.0.0.1:9821"});
    add_tuning_flags(command);
    command.flag("--replace", replace, "Take over from the filprove that listens on the address");
  }

  [[nodiscard]] int run(const Options& options) const {
    const daemon::Config config = daemon_configuration(options);
    set_up_log(options, config);
    const auto reload = [&] {
      const daemon::Config now = daemon_configuration(options);
      set_up_log(options, now);
      for (const std::string& key : daemon::changes_that_need_a_restart(config, now)) {
        log_warn("a changed setting does not apply until a restart", {{"setting", key}});
      }
    };
    daemon::serve(config, {replace, reload});
    return kDone;
  }

  bool replace = false;
};

}  // namespace

void add_serve(Command& parent) { parent.add<Serve>("serve", "Run the daemon"); }

decltype(Invocation::run) serve_by_default(Command& root) {
  add_listener_flags(root);
  add_state_flag(root);
  return [](const Options& options) { return Serve().run(options); };
}

}  // namespace filprove::cli
