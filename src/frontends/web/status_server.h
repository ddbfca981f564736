// The HTTP listener. status_json.h lists what it serves.
#pragma once

#include <memory>

#include "engine/engine.h"
#include "server/address.h"
#include "server/metrics.h"

namespace filprove::server {

class StatusServer {
 public:
  // Serves until it is destroyed. Throws kMachine if it cannot listen.
  StatusServer(Address address, const engine::Engine& engine, const Metrics& metrics);
  StatusServer(const StatusServer&) = delete;
  StatusServer& operator=(const StatusServer&) = delete;
  ~StatusServer();

  // With the port that the system picked, if it was 0.
  [[nodiscard]] const Address& address() const { return address_; }

 private:
  struct Running;
  Address address_;
  std::unique_ptr<Running> running_;
};

}  // namespace filprove::server
