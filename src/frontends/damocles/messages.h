// The lines of Damocles's external processors: core/ext and builtin/tasks.rs of vc-processors.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "filecoin/request.h"
#include "frontends/json_text.h"

namespace filprove::frontends::damocles {

// "c2" or "snap_prove". Throws kUsage for another stage.
filecoin::Kind parse_stage(std::string_view name);
std::string_view stage_name(filecoin::Kind kind);

// The member `task` of a request. Throws kInput.
filecoin::Request read_task(filecoin::Kind kind, const JsonText& task);

// Each ends with a line break.
std::string ready_line(filecoin::Kind kind);
std::string proof_line(filecoin::Kind kind, uint64_t id, std::string_view proof);
std::string error_line(uint64_t id, std::string_view message);

}  // namespace filprove::frontends::damocles
