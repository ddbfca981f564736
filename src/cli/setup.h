// From flags and the configuration file to the settings of the layers below.
#pragma once

#include <filesystem>
#include <memory>
#include <span>
#include <string>

#include "cli/options.h"
#include "server/client.h"
#include "server/config.h"

namespace filprove::cli {

// The configuration file with the flags laid over it. Every command sees what a daemon that was
// started with the same flags would see.
server::Config configuration(const Options& options);

// Applies each NAME=VALUE: those of groth16::Tuning, and derived_key. Throws kUsage.
void apply_settings(std::span<const std::string> assignments, engine::Settings& settings);

// The client for --server.
std::unique_ptr<server::Client> connect(const Options& options);
// As Engine::prove, through a daemon. The outcome's time is the caller's.
engine::Outcome prove_remotely(const server::Client& client, engine::Submission submission);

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
