// The gRPC listener: cuzk.v1.ProvingEngine, health and reflection.
#pragma once

#include <memory>

#include "engine/engine.h"
#include "server/address.h"
#include "server/config.h"
#include "server/metrics.h"

namespace filprove::server {

class RpcServer {
 public:
  // Throws kMachine or kUsage if it cannot listen.
  RpcServer(const Config& config, engine::Engine& engine, const Metrics& metrics);
  RpcServer(const RpcServer&) = delete;
  RpcServer& operator=(const RpcServer&) = delete;
  // Gives calls a moment to be answered, then cancels them.
  ~RpcServer();

  // With the port that the system picked, if it was 0.
  [[nodiscard]] const Address& address() const { return address_; }
  // For health checks; calls are still answered.
  void report_not_serving();

 private:
  struct Running;
  Address address_;
  std::unique_ptr<Running> running_;
};

// Sends gRPC's own complaints to our log instead of stderr.
void capture_grpc_log();

}  // namespace filprove::server
