// Running another command of this program in a process of its own.
#pragma once

#include <string>
#include <vector>

#include "base/work.h"

namespace filprove::cli {

// Waits for it. Its stdout is discarded and its stderr is ours. Throws if it fails, and stops it
// if the work's checkpoint throws.
void run_child(std::vector<std::string> arguments, Work& work);

}  // namespace filprove::cli
