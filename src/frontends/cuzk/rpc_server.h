// The gRPC listener: cuzk.v1.ProvingEngine, health and reflection. It accepts connections itself,
// and passes each to gRPC through a relay.
#pragma once

#include <memory>

#include "frontends/address.h"
#include "frontends/cuzk/settings.h"

namespace filprove::frontends {

class RpcServer : public Frontend {
 public:
  // Throws kMachine or kUsage if it cannot listen.
  RpcServer(const CuzkSettings& settings, const FrontendContext& context);
  // Gives calls a moment to be answered, then cancels them.
  ~RpcServer() override;

  [[nodiscard]] LogField endpoint() const override { return {"address", address_.text()}; }
  // With the port that the system picked, if it was 0.
  [[nodiscard]] const Address& address() const { return address_; }
  // Health checks get NOT_SERVING from now on. Calls are still answered.
  void begin_drain() override;
  void stop_accepting() override;
  [[nodiscard]] bool has_clients() const override;
  // New connections use the TLS files as they are now.
  void reload() override;

 private:
  struct Running;
  Address address_;
  std::unique_ptr<Running> running_;
};

}  // namespace filprove::frontends
