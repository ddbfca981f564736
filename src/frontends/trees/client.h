// Hands the building of a sector's trees to a daemon on this host.
#pragma once

#include <filesystem>

#include "sectors/job.h"

namespace filprove::frontends::trees {

struct Client {
  // Empty, or why nothing takes connections on the socket.
  [[nodiscard]] std::string problem() const;
  // Gets the job's progress. If `work` throws, or this process ends, the daemon stops the job.
  sectors::Roots build(const sectors::Job& job, Work& work) const;

  std::filesystem::path socket;
  std::string caller;
  // For so long after the daemon was last heard, the job is sent again if the daemon is away, is
  // stopping, has no room or has lost its card.
  Clock::duration patience{};
};

}  // namespace filprove::frontends::trees
