// Request files: a SubmitProofRequest in protobuf's JSON mapping.
#pragma once

#include <string>
#include <string_view>

#include "engine/outcome.h"

namespace filprove::frontends {

// Accepts a byte-order mark and both spellings of field names. Throws kInput, naming the cause.
engine::Submission request_from_json(std::string_view text);

// With the field names of the .proto file, and a final newline.
std::string request_to_json(engine::Submission submission);

}  // namespace filprove::frontends
