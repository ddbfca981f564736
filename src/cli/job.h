// The JOB of the command line, and checking a proof against it.
#pragma once

#include <string>
#include <string_view>

#include "cli/command.h"
#include "engine/outcome.h"
#include "filecoin/statement.h"
#include "groth16/verifying_key.h"

namespace filprove::cli {

// What to prove: a request file, or a kind with its inputs.
struct JobOptions {
  std::string request;
  std::string kind;
  std::vector<std::string> inputs;
  std::string miner;
  std::optional<uint64_t> sector;
  std::string proof_type;
  std::optional<uint64_t> partition_index;
  std::string randomness;
  std::string comm_r_old;
  std::string comm_r_new;
  std::string comm_d_new;
};

void add_job_flags(Command& command, JobOptions& job);

// Throws kUsage for flags that are missing or do not belong to the kind, and kInput for files.
engine::Submission read_job(const JobOptions& job);

// Empty if the bytes prove the statement; otherwise why they do not.
std::string why_invalid(std::string_view proof, const filecoin::Statement& statement,
                        const groth16::VerifyingKey& key);

}  // namespace filprove::cli
