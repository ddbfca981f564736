// An external processor of Damocles: requests on stdin and answers on stdout, one on each line.
#pragma once

#include "frontends/damocles/stages.h"

namespace filprove::frontends::damocles {

// Returns once stdin has ended and every request has its answer. Throws kCancelled if stdout closes
// while answers are due. `services.prove` is one attempt, which is repeated while waiting can help.
void run_processor(Stage stage, const Services& services);

}  // namespace filprove::frontends::damocles
