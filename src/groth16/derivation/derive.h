// Makes a derived key from the plain key alone: see derived_key.h for what that is, and plan.h for
// how.
#pragma once

#include <filesystem>
#include <functional>
#include <span>

#include "base/work.h"
#include "groth16/backend.h"

namespace filprove::groth16 {

// The name under which it reports its progress through the passes.
inline constexpr std::string_view kDerivingTask = "deriving the key";

// The arguments of Backend::run. A copy keeps them alive, as a task on a stalled device needs.
struct ProgramCall {
  void run_on(Backend& backend, Work& work) const { backend.run(*program, inputs, outputs, work); }

  std::shared_ptr<const PointProgram> program;
  std::span<const uint8_t> inputs;
  std::span<uint8_t> outputs;
  std::array<std::shared_ptr<const void>, 2> memory;
};

// Runs the call on any back end, as often as it takes. Calls come one at a time.
using RunProgram = std::function<void(const ProgramCall&)>;

// Writes the key atomically. Whatever stops it, a later call goes on from the checkpoint beside
// `path`. Throws kMachine before any work if the disk is too full or another process is at it.
void derive_key(const ProvingKey& plain, const std::filesystem::path& path, const RunProgram& run,
                Work& work);
void derive_key(const ProvingKey& plain, const std::filesystem::path& path, Backend& backend,
                Work& work);

}  // namespace filprove::groth16
