// How much memory this process may have.
#pragma once

#include <cstdint>
#include <filesystem>

namespace filprove::engine {

// The machine's memory, or the tightest limit of the process's cgroup (v1 or v2) and those above
// it. `root` is where /proc and /sys are.
uint64_t host_memory_limit(const std::filesystem::path& root = "/");

}  // namespace filprove::engine
