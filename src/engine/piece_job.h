// A job that is not a proof: a function on the host that asks for one piece of a device's time
// after another. PoSt and proofs go between the pieces.
#pragma once

#include <functional>
#include <string>

#include "groth16/backend.h"
#include "telemetry/job_record.h"

namespace filprove::engine {

// A piece keeps no device memory after it returns. It may run more than once, as when a card is
// lost or full, and it must own what it uses: on a stalled card it outlives its job.
using Piece = std::function<void(groth16::Backend&, Work&)>;
// Returns when the piece has run, and throws if the job is to stop. Safe from several threads.
using RunPiece = std::function<void(Piece)>;

struct PieceJob {
  filecoin::Kind kind = filecoin::Kind::kTrees;
  std::string request_id;
  uint64_t host_bytes = 0;  // approved before `run` is called
  // What it returns is the outcome's `proof`, and what it throws the outcome's error.
  std::function<std::string(const RunPiece&, Work&)> run;
  Work* observer = nullptr;  // as Submission::observer
  telemetry::Origin origin;
};

}  // namespace filprove::engine
