// What each of Damocles's stages does with a task.
#pragma once

#include <functional>
#include <string>

#include "engine/outcome.h"
#include "frontends/damocles/messages.h"
#include "sectors/sector.h"

namespace filprove::frontends::damocles {

// Both are called from several threads. A stage needs only one of them.
struct Services {
  std::function<std::string(engine::Submission)> prove;
  sectors::Build build_trees;
};

// Does a task that has been read, and returns the JSON of its output.
using Errand = std::function<std::string(const Services&, Work&)>;

// The result holds nothing of the task's text. Throws kInput.
Errand read_errand(Stage stage, uint64_t id, const JsonText& task);

}  // namespace filprove::frontends::damocles
