#include "engine/memory/host_memory.h"

#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <limits>
#include <string>

namespace filprove::engine {
namespace {

namespace fs = std::filesystem;

constexpr uint64_t kNoLimit = std::numeric_limits<uint64_t>::max();

// A missing file and the word "max" both mean no limit.
uint64_t limit_in(const fs::path& file) {
  uint64_t bytes = 0;
  return std::ifstream(file) >> bytes ? bytes : kNoLimit;
}

uint64_t tightest(fs::path folder, const fs::path& group, const char* file) {
  uint64_t limit = limit_in(folder / file);
  for (const fs::path& part : group.relative_path()) {
    folder /= part;
    limit = std::min(limit, limit_in(folder / file));
  }
  return limit;
}

}  // namespace

uint64_t host_memory_limit(const fs::path& root) {
  auto limit = static_cast<uint64_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
  const fs::path mount = root / "sys/fs/cgroup";
  std::ifstream groups(root / "proc/self/cgroup");
  // Each line is number:controllers:path, and v2 names no controllers.
  std::string number;
  std::string controllers;
  std::string group;
  while (getline(groups, number, ':') && getline(groups, controllers, ':') &&
         getline(groups, group)) {
    if (controllers.empty()) {
      limit = std::min(
          {limit, tightest(mount, group, "memory.max"), tightest(mount, group, "memory.high")});
    } else if (controllers.find("memory") != std::string::npos) {
      limit = std::min(limit, tightest(mount / "memory", group, "memory.limit_in_bytes"));
    }
  }
  return limit;
}

}  // namespace filprove::engine
