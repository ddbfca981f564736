#include "cli/setup.h"

#include <unistd.h>

#include <cstdlib>
#include <system_error>

#include "base/bytes.h"
#include "base/log.h"
#include "cli/commands.h"

namespace filprove::cli {
namespace {

uint64_t parse_limit(const std::string& text, std::string_view flag) {
  try {
    const uint64_t bytes = parse_size(text);
    if (bytes == 0) fail(Fault::kUsage, "the size must be above zero");
    return bytes;
  } catch (const Error& error) {
    fail(Fault::kUsage, flag, ": ", error.what());
  }
}

std::string last_error() { return std::generic_category().message(errno); }

}  // namespace

server::Config configuration(const Options& options) {
  const bool serving = options.command == run_serve;
  std::optional<std::filesystem::path> file;
  if (!options.config.empty()) file = options.config;
  // Only the daemon carries on without the file, because cuzk does.
  if (file && !serving && !std::filesystem::exists(*file)) {
    fail(Fault::kUsage, "the configuration file ", options.config, " does not exist");
  }
  server::Config config = server::read_config(file);

  if (!options.listen.empty()) config.listen = options.listen;
  if (!options.status_listen.empty()) config.status_listen = options.status_listen;
  if (!options.params.empty()) config.engine.keys.path = options.params;
  if (options.dev_params) config.engine.keys.dev_params = true;
  if (!options.backend.empty()) config.devices.backend = engine::parse_backend(options.backend);
  if (!options.vram_limit.empty()) {
    config.devices.vram_limit = parse_limit(options.vram_limit, "--vram-limit");
  }
  if (!options.memory_limit.empty()) {
    config.engine.memory_budget = parse_limit(options.memory_limit, "--memory-limit");
  }
  if (options.command != run_bench_ablate) apply_settings(options.settings, config.engine);
  if (!serving) {
    config.engine.watch_keys = false;
    config.engine.preload.clear();
  }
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

std::unique_ptr<server::Client> connect(const Options& options) {
  return std::make_unique<server::Client>(
      options.server, server::ClientTls{options.tls_ca, options.tls_cert, options.tls_key});
}

engine::Outcome prove_remotely(const server::Client& client, engine::Submission submission) {
  const Clock::time_point start = Clock::now();
  server::RemoteProof remote = client.prove(std::move(submission));
  return {.job = std::move(remote.job),
          .proof = std::move(remote.proof),
          .start = start,
          .total = Clock::now() - start,
          .spans = std::move(remote.spans)};
}

void require_writable(const std::filesystem::path& path) {
  std::error_code ignored;
  const auto status = std::filesystem::status(path, ignored);
  if (is_directory(status)) fail(Fault::kUsage, path.string(), " is a folder, not a file");
  const std::filesystem::path target = is_other(status) ? path : absolute(path).parent_path() / "";
  if (access(target.c_str(), W_OK) != 0) {
    fail(Fault::kMachine, "cannot write ", path.string(), ": ", last_error());
  }
}

TemporaryFolder::TemporaryFolder() {
  std::string name = std::filesystem::temp_directory_path() / "filprove-XXXXXX";
  if (mkdtemp(name.data()) == nullptr) {
    fail(Fault::kMachine, "cannot create ", name, ": ", last_error());
  }
  path_ = name;
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

}  // namespace filprove::cli
