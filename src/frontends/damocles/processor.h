// An external processor of Damocles: requests on stdin and answers on stdout, one on each line.
#pragma once

#include <functional>
#include <string>

#include "engine/outcome.h"

namespace filprove::frontends::damocles {

// One attempt to have the daemon prove a request. Called from several threads.
using Prove = std::function<std::string(engine::Submission)>;

// Returns once stdin has ended and every request has its answer. Throws kCancelled if stdout closes
// while answers are due.
void run_processor(filecoin::Kind kind, const Prove& prove);

}  // namespace filprove::frontends::damocles
