#include "cli/setup.h"

#include <unistd.h>

#include <cstdlib>
#include <format>
#include <system_error>

#include "base/bytes.h"
#include "base/descriptor.h"
#include "base/log.h"
#include "daemon/preflight.h"
#include "telemetry/build_info.h"

namespace filprove::cli {
namespace {

// What `read` throws gains the flag's name.
template <class Read>
auto read_flag(std::string_view flag, const Read& read) {
  try {
    return read();
  } catch (const Error& error) {
    throw error.prefixed(concat(flag, ": "));
  }
}

// As in the file, it may be auto.
std::optional<uint64_t> parse_limit(const std::string& text, std::string_view flag) {
  return read_flag(flag, [&] {
    const std::optional<uint64_t> bytes = frontends::ConfigValue{text}.size_or_auto();
    if (bytes == 0) fail(Fault::kUsage, "the size must be above zero");
    return bytes;
  });
}

std::string settings_help() {
  std::string help = "Settings for --set; each also takes the value auto:\n";
  for (const groth16::Setting& setting : groth16::settings()) {
    help += std::format("  {:<17} {}\n", setting.name, setting.meaning);
  }
  return help + std::format("  {:<17} 0 ignores a derived key, 1 uses it", "derived_key");
}

}  // namespace

void add_listener_flags(Command& command) {
  Options& options = command.options();
  command.text("-l,--listen", options.listen, "ADDR", "gRPC address: unix://PATH or IP:PORT");
  command.text("--status-listen", options.status_listen, "ADDR",
               "HTTP address of the status page and metrics");
}

void add_state_flag(Command& command) {
  command.text("--state", command.options().state, "DIR", "The daemon's state folder");
}

Flag add_server_flags(Command& command) {
  Options& options = command.options();
  const Flag server =
      command.text("--server", options.server, "ADDR", "A daemon: unix://PATH or HOST:PORT");
  add_tls_flags(command);
  return server;
}

void add_tls_flags(Command& command) {
  Options& options = command.options();
  command.text("--tls-ca", options.tls_ca, "FILE", "Use TLS, and trust this authority")
      .needs("--server");
  command.text("--tls-cert", options.tls_cert, "FILE", "Client certificate").needs("--tls-ca");
  command.text("--tls-key", options.tls_key, "FILE", "Its key").needs("--tls-cert");
}

void add_tuning_flags(Command& command) {
  add_tuning_flags(command, command.options().settings, "Change a tuning choice");
}

void add_tuning_flags(Command& command, std::vector<std::string>& settings,
                      const std::string& help) {
  command.list("--set", settings, "NAME=VALUE", help).one_at_a_time();
  command.footer(settings_help());
}

void add_trace_flag(Command& command, std::string& file) {
  command.text("--trace", file, "FILE", "Write a trace that Perfetto opens");
}

Flag add_circuit_argument(Command& command, std::string& circuit) {
  return command
      .text("ID", circuit, "", "porep, snap, wpost or winning, then -2k, -8m, -512m, -32g or -64g")
      .circuit_name();
}

daemon::Config daemon_configuration(const Options& options) {
  std::optional<std::filesystem::path> file;
  if (!options.config.empty()) file = options.config;
  daemon::Config config = daemon::read_config(file);

  if (!options.state.empty()) config.state_folder = options.state;
  if (!options.listen.empty()) config.of<frontends::CuzkSettings>().listen = options.listen;
  if (!options.status_listen.empty())
    config.of<frontends::WebSettings>().listen = options.status_listen;
  if (!options.params.empty()) config.engine.keys.path = options.params;
  if (options.dev_params) config.engine.keys.dev_params = true;
  if (!options.backend.empty()) {
    config.devices.backend =
        read_flag("--backend", [&] { return engine::parse_backend(options.backend); });
  }
  if (!options.vram_limit.empty()) {
    config.devices.vram_limit = parse_limit(options.vram_limit, "--vram-limit");
  }
  if (!options.memory_limit.empty()) {
    config.engine.memory_budget = parse_limit(options.memory_limit, "--memory-limit");
  }
  config.devices.tuning_folder = config.state_folder / "tuning";
  config.devices.build = telemetry::commit();
  apply_settings(options.settings, config.engine);
  return config;
}

void require_named_configuration(const Options& options) {
  if (!options.config.empty() && !std::filesystem::exists(options.config)) {
    fail(Fault::kUsage, "the configuration file ", options.config, " does not exist");
  }
}

daemon::Config configuration(const Options& options) {
  require_named_configuration(options);
  return for_one_command(daemon_configuration(options));
}

daemon::Config for_one_command(daemon::Config config) {
  config.engine.preload.clear();
  config.engine.derive.clear();
  config.engine.derives_unasked = config.engine.reserve_for_post = false;
  config.engine.key_scan_interval = {};
  config.engine.max_wait = {};  // a person would rather hear at once that the card is full
  return config;
}

void apply_settings(std::span<const std::string> assignments, engine::Settings& settings) {
  constexpr std::string_view kDerived = "derived_key=";
  for (const std::string& assignment : assignments) {
    if (!assignment.starts_with(kDerived)) {
      settings.tuning.set(assignment);
      continue;
    }
    const std::string value = assignment.substr(kDerived.size());
    if (value != "0" && value != "1" && value != "auto") {
      fail(Fault::kUsage, "derived_key must be auto, 0 or 1, not '", value, "'");
    }
    settings.use_derived_keys = value != "0";
  }
}

Options with_default_server(Options options) {
  if (options.server.empty()) {
    options.server = configuration(options).of<frontends::CuzkSettings>().listen;
  }
  return options;
}

std::unique_ptr<frontends::Client> connect(const Options& options) {
  daemon::check_process_limits();
  return std::make_unique<frontends::Client>(
      options.server, frontends::ClientTls{options.tls_ca, options.tls_cert, options.tls_key});
}

engine::Outcome prove_remotely(const frontends::Client& client, engine::Submission submission,
                               Clock::time_point deadline) {
  const Clock::time_point start = Clock::now();
  frontends::RemoteProof remote = client.prove(std::move(submission), deadline);
  return {{.job = std::move(remote.job),
           .start = start,
           .total = Clock::now() - start,
           .spans = std::move(remote.spans)},
          std::move(remote.proof)};
}

void require_writable(const std::filesystem::path& path) {
  std::error_code ignored;
  const auto status = std::filesystem::status(path, ignored);
  if (is_directory(status)) fail(Fault::kUsage, path.string(), " is a folder, not a file");
  const std::filesystem::path target = is_other(status) ? path : absolute(path).parent_path() / "";
  if (access(target.c_str(), W_OK) != 0) {
    fail(Fault::kMachine, "cannot write ", path.string(), ": ", system_reason());
  }
}

TemporaryFolder::TemporaryFolder() {
  std::string name = std::filesystem::temp_directory_path() / "filprove-XXXXXX";
  if (mkdtemp(name.data()) == nullptr) {
    fail(Fault::kMachine, "cannot create ", name, ": ", system_reason());
  }
  path_ = name;
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

}  // namespace filprove::cli
