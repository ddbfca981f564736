// Why a proof failed verification: the input, the key or a device.
#pragma once

#include "engine/devices/steps.h"
#include "engine/services.h"

namespace filprove::engine {

struct FailedProof {
  std::shared_ptr<Job> job;
  const filecoin::Statement& statement;
  std::shared_ptr<OpenKey> key;
  std::shared_ptr<const Witnesses> witnesses;
  uint32_t partition = 0;
  std::span<const Fr> inputs;
  std::span<Lane* const> lanes;
};

// Proves the partition again on each device, with the plain key loaded afresh from its file. If no
// device succeeds it checks the input, then the key's digest, and last asks the CPU.
//
// Throws kInput if that is the cause. Otherwise it takes out the faulty devices, or gives the key
// store its verdict on the file, and returns with the key retired: the job may acquire it anew.
void diagnose(Services& services, const FailedProof& failed);

}  // namespace filprove::engine
