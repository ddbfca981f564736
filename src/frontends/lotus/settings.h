// The [lotus] table of the configuration.
#pragma once

#include <chrono>
#include <set>
#include <string>

#include "filecoin/request.h"
#include "frontends/frontend.h"

namespace filprove::frontends {

namespace lotus {
struct ApiInfo;
}

struct LotusSettings {
  ConfigReaders readers();
  void check() const;
  [[nodiscard]] Checks preflight() const;
  [[nodiscard]] std::unique_ptr<Frontend> start(const FrontendContext& context) const;
  // Throws kUsage.
  [[nodiscard]] lotus::ApiInfo miner() const;

  std::string listen;          // empty turns the worker off
  std::string advertise;       // host:port for the miner to call, if that is not `listen`
  std::string miner_api_info;  // empty for $MINER_API_INFO
  std::set<filecoin::Kind> tasks = {filecoin::Kind::kPorep, filecoin::Kind::kSnap};
  uint32_t max_concurrent = 0;  // 0 for enough to keep the devices busy
  std::chrono::milliseconds read_timeout = std::chrono::minutes(1);
  std::chrono::milliseconds storage_timeout = std::chrono::minutes(10);
};

}  // namespace filprove::frontends
