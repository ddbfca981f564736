// The command line, parsed but not yet interpreted. An empty string is a flag that was not given.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/error.h"

namespace filprove::cli {

// Exit statuses.
inline constexpr int kDone = 0;
inline constexpr int kBadInput = 1;
inline constexpr int kBadUsage = 2;
inline constexpr int kMachineFault = 3;

constexpr int exit_status(Fault fault) {
  if (fault == Fault::kInput || fault == Fault::kKey) return kBadInput;
  return fault == Fault::kUsage ? kBadUsage : kMachineFault;
}

// What to prove: a request file, or a kind with its inputs.
struct JobOptions {
  std::string request;
  std::string kind;
  std::vector<std::string> inputs;
  std::string miner;
  std::optional<uint64_t> sector;
  std::optional<uint64_t> proof_type;
  std::optional<uint64_t> partition_index;
  std::string randomness;
  std::string comm_r_old;
  std::string comm_r_new;
  std::string comm_d_new;
};

struct BenchOptions {
  uint64_t runs = 5;
  uint64_t warmup = 1;
  uint64_t concurrency = 1;
  uint64_t rounds = 3;
  double threshold_percent = 5;
  std::vector<std::string> base_settings;
  std::string before;
  std::string after;
};

struct Options {
  // Null when help or the version was asked for, and has been printed.
  int (*command)(const Options&) = nullptr;

  std::string config;
  std::string params;
  bool dev_params = false;
  std::string backend;
  std::string vram_limit;
  std::string memory_limit;
  std::vector<std::string> settings;
  bool json = false;
  std::string log_level;
  std::string log_format;

  std::string listen;
  std::string status_listen;
  std::string server;
  std::string tls_ca;
  std::string tls_cert;
  std::string tls_key;
  std::string timeout;
  std::string request_id;

  std::string circuit;
  bool digest = false;
  bool derived = false;
  uint64_t seed = 0;
  std::string out;
  std::string proof;
  std::string trace;
  JobOptions job;
  BenchOptions bench;
};

// Throws kUsage.
Options parse_arguments(int count, const char* const* arguments);

}  // namespace filprove::cli
