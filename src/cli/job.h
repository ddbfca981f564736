// The JOB of the command line, and checking a proof against it.
#pragma once

#include <string>
#include <string_view>

#include "cli/options.h"
#include "engine/outcome.h"
#include "filecoin/statement.h"
#include "groth16/verifying_key.h"

namespace filprove::cli {

// Throws kUsage for flags that are missing or do not belong to the kind, and kInput for files.
engine::Submission read_job(const JobOptions& job);

// Empty if the bytes prove the statement; otherwise why they do not.
std::string why_invalid(std::string_view proof, const filecoin::Statement& statement,
                        const groth16::VerifyingKey& key);

}  // namespace filprove::cli
