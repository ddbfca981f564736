// What the jobs of one engine share.
#pragma once

#include <array>

#include "engine/catalog.h"
#include "engine/devices/devices.h"
#include "engine/devices/late_cards.h"
#include "engine/devices/steps.h"
#include "engine/jobs/job_queue.h"
#include "engine/jobs/line.h"
#include "keys/store.h"

namespace filprove::engine {

struct Services {
  Services(Settings chosen, std::vector<Device> devices, telemetry::Observers observers,
           Catalog kinds);

  // Gives the dispatcher the cards that can be opened now. Returns whether there were any.
  bool open_late_cards();

  const Clock::time_point started = Clock::now();
  const Settings settings;
  const Catalog catalog;
  const Shares shares;
  telemetry::Timeline timeline;
  JobQueue queue;
  MemoryBudget budget;
  LateCards late_cards;
  keys::KeyStore keys;
  // They bound the CPU and memory that jobs take before a device is ready for them.
  std::array<Line, kClaims> parse_lines;
  Line witness_line;
  Line urgent_witness_line;
  // Lets a job learn from the diagnosis of one ahead of it.
  Line diagnosis_line{1};
  Steps::Pool provers;
  Dispatcher dispatcher;
};

}  // namespace filprove::engine
