// What the jobs of one engine share.
#pragma once

#include <array>

#include "engine/devices.h"
#include "engine/dispatcher.h"
#include "engine/job_queue.h"
#include "engine/line.h"

namespace filprove::engine {

struct Services {
  Services(Settings chosen, std::vector<Device> devices, Listener* listener, Catalog kinds);

  const Clock::time_point started = Clock::now();
  const Settings settings;
  const Catalog catalog;
  const Shares shares;
  Timeline timeline;
  JobQueue queue;
  MemoryBudget budget;
  KeyStore keys;
  // They bound the CPU and memory that jobs take before a device is ready for them.
  std::array<Line, kClaims> parse_lines;
  Line witness_line;
  Line urgent_witness_line;
  Dispatcher dispatcher;
};

}  // namespace filprove::engine
