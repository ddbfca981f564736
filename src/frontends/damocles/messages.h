// The lines of Damocles's external processors: core/ext and builtin/tasks.rs of vc-processors.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "filecoin/request.h"
#include "frontends/json_text.h"

namespace filprove::frontends::damocles {

enum class Stage : uint8_t { kPc2, kC2, kSnapEncode, kSnapProve, kWindowPost, kWinningPost };

std::optional<Stage> stage_named(std::string_view name);
// With commas between them.
std::string stage_names();

// The member `task` of a request to c2 or snap_prove. Throws kInput.
filecoin::Request read_task(filecoin::Kind kind, const JsonText& task);
// The member `output` of their answers.
std::string proof_output(filecoin::Kind kind, std::string_view proof);

// Each ends with a line break.
std::string ready_line(Stage stage);
std::string output_line(uint64_t id, std::string_view output);
std::string error_line(uint64_t id, std::string_view message);

}  // namespace filprove::frontends::damocles
