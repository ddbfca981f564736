// Lets doctor see what filprove.service will see, and not what root's shell does.
#pragma once

#include <optional>

#include "cli/doctor/systemd.h"
#include "cli/findings.h"
#include "daemon/config.h"

namespace filprove::cli {

// Gives this process the service's user, groups and environment for good, and fills in `options`
// from the service's flags. It returns nothing, and changes nothing, if the service is not
// installed, if `options` name other keys or another file, or if this user may not. Call it before
// any other thread starts.
std::optional<Unit> become_service(Options& options, Findings& findings);

// What the units would keep the daemon from doing, or let others do.
void check_units(const Unit& service, const daemon::Config& config, Findings& findings);

}  // namespace filprove::cli
