// Exit statuses, and the flags that commands share. An empty string is a flag that was not given.
#pragma once

#include <string>
#include <vector>

#include "base/error.h"

namespace filprove::cli {

inline constexpr int kDone = 0;
inline constexpr int kBadInput = 1;
inline constexpr int kBadUsage = 2;
inline constexpr int kMachineFault = 3;

constexpr int exit_status(Fault fault) {
  if (fault == Fault::kInput || fault == Fault::kKey) return kBadInput;
  return fault == Fault::kUsage ? kBadUsage : kMachineFault;
}

struct Options {
  // Every command takes these.
  std::string config;
  std::string params;
  bool dev_params = false;
  std::string backend;
  std::string vram_limit;
  std::string memory_limit;
  bool json = false;
  std::string log_level;
  std::string log_format;

  // A command asks for these through the add_*_flags functions of setup.h.
  std::vector<std::string> settings;
  std::string state;
  std::string listen;
  std::string status_listen;
  std::string server;
  std::string tls_ca;
  std::string tls_cert;
  std::string tls_key;
};

}  // namespace filprove::cli
