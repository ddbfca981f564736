// Finding the card that is slower than the others of its model.
#pragma once

#include "telemetry/reports/json.h"

namespace filprove::telemetry {

// `hosts` is a list of answers to /summary. Gives each card whose median working time for a circuit
// is over a tenth above the median of its twins': the other cards of its model, on any host.
Json slower_than_twins(const Json& hosts);

}  // namespace filprove::telemetry
