// Asking the history on behalf of a caller, so that a disk that stalls holds no listener's thread.
#pragma once

#include <functional>
#include <future>

#include "frontends/frontend.h"
#include "telemetry/reports/questions.h"

namespace filprove::frontends {

// Calls `done` on a thread of its own, with the JSON text or the error. That may be never, or after
// the front end has gone. Throws at once if the history is off, or too many such threads are busy.
void read_history(const FrontendContext& context, telemetry::Question question,
                  std::function<void(std::future<std::string>)> done);
// The same, but it waits until `work` stops it.
std::string read_history(const FrontendContext& context, telemetry::Question question, Work& work);

}  // namespace filprove::frontends
