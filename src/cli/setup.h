// From flags and the configuration file to the settings of the layers below.
#pragma once

#include <filesystem>
#include <memory>
#include <span>
#include <string>

#include "cli/command.h"
#include "daemon/config.h"
#include "frontends/cuzk/client.h"

namespace filprove::cli {

// Flags that several commands take. The first three fill in command.options().
void add_listener_flags(Command& command);
void add_state_flag(Command& command);
// --server, which it returns, and the flags for TLS.
Flag add_server_flags(Command& command);
// Those for TLS alone, once --server is declared.
void add_tls_flags(Command& command);
// --set, and the list of settings in --help. By default it fills in command.options().
void add_tuning_flags(Command& command);
void add_tuning_flags(Command& command, std::vector<std::string>& settings,
                      const std::string& help);
void add_trace_flag(Command& command, std::string& file);
Flag add_circuit_argument(Command& command, std::string& circuit);

// Throws kUsage if --config names a file that is not there. Only the daemon carries on without it,
// because cuzk does.
void require_named_configuration(const Options& options);
// The configuration file with the flags laid over it.
daemon::Config daemon_configuration(const Options& options);
// For the other commands: the same, but a file that was named must exist, and nothing is preloaded.
daemon::Config configuration(const Options& options);
// What configuration() makes of the daemon's.
daemon::Config for_one_command(daemon::Config config);

// Applies each NAME=VALUE: those of groth16::Tuning, and derived_key. Throws kUsage.
void apply_settings(std::span<const std::string> assignments, engine::Settings& settings);

// Without --server, it is daemon.listen of the configuration file.
Options with_default_server(Options options);
// The client for --server.
std::unique_ptr<frontends::Client> connect(const Options& options);
// As Engine::prove, through a daemon. The outcome's time is the caller's.
engine::Outcome prove_remotely(const frontends::Client& client, engine::Submission submission,
                               Clock::time_point deadline = Clock::time_point::max());

// Throws now if writing `path` later is bound to fail, so that no long work is lost to a typo.
void require_writable(const std::filesystem::path& path);

// A new folder under TMPDIR that is removed with all it holds.
class TemporaryFolder {
 public:
  TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder();

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

}  // namespace filprove::cli
