// Between the service's messages and the engine's types. Only for files that need protobuf anyway.
#pragma once

#include "cuzk/v1/proving.pb.h"
#include "engine/status.h"

namespace filprove::frontends {

namespace wire = cuzk::v1;

// Both take the bytes instead of copying them. Throws kInput for an unknown kind.
engine::Submission take_submission(wire::SubmitProofRequest& message);
wire::SubmitProofRequest to_message(engine::Submission submission);

wire::AwaitProofResponse to_message(const engine::Outcome& outcome);
wire::GetStatusResponse to_message(const engine::Status& status);

uint64_t whole_ms(Clock::duration time);

}  // namespace filprove::frontends
