// The engine, for a caller that has a thread to wait on and must never hear "busy".
#pragma once

#include <stop_token>

#include "engine/engine.h"

namespace filprove::frontends::lotus {

// Waits for room in the queue. Throws the engine's refusal, or kCancelled on a stop.
engine::Admission wait_for_room(engine::Engine& engine, filecoin::Kind kind, uint64_t bytes,
                                const std::string& id, const std::stop_token& stop);

// The proof. Throws the job's error; a stop cancels it.
std::string prove(engine::Engine& engine, engine::Submission submission,
                  engine::Admission admission, const std::stop_token& stop);

// A `sector_bytes` of 0 stands for any size.
bool has_key(const engine::Status& status, filecoin::Kind kind, uint64_t sector_bytes = 0);

}  // namespace filprove::frontends::lotus
