// The miner's storage paths, and whether this host can reach them.
#pragma once

#include <set>

#include "frontends/lotus/miner.h"

namespace filprove::frontends::lotus {

// The URLs at which this host may reach a storage path. By default a miner gives out its loopback
// address, so such a URL is first tried on the miner's host.
std::vector<std::string> urls_from_here(const std::vector<std::string>& urls, const ApiInfo& miner);

// The "host:port" of a URL.
std::string_view authority_of(std::string_view url);

inline constexpr Clock::duration kTimeToProbe = std::chrono::seconds(5);

// Asks whether Lotus answers at a base URL, in a way that touches none of its disks.
void probe_storage(Transfers& transfers, const std::string& url, Clock::duration limit,
                   std::function<void(bool)> then);

// The paths that keep sectors for PoSt. With a large miner this takes seconds.
std::vector<StoragePath> list_storage(MinerClient& client);

struct StorageSurvey {
  // Empty, unless there are paths and none of them answers.
  [[nodiscard]] std::string problem() const;

  std::set<std::string> silent;  // the URLs of the paths that answer at none
  size_t paths_answering = 0;
};

StorageSurvey survey_storage(MinerClient& client, const std::vector<StoragePath>& paths);

}  // namespace filprove::frontends::lotus
