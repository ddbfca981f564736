// The HTTP listener. status_json.h lists what it serves.
#pragma once

#include <memory>

#include "frontends/address.h"
#include "frontends/frontend.h"

namespace filprove::frontends {

class HttpServer;

class StatusServer : public Frontend {
 public:
  // Serves until it is destroyed. Throws kMachine if it cannot listen.
  StatusServer(Address address, const FrontendContext& context);
  ~StatusServer() override;

  [[nodiscard]] LogField endpoint() const override { return {"status", address_.text()}; }
  // With the port that the system picked, if it was 0.
  [[nodiscard]] const Address& address() const { return address_; }
  void stop_accepting() override;
  [[nodiscard]] bool has_clients() const override;

 private:
  Address address_;
  std::unique_ptr<HttpServer> http_;
};

}  // namespace filprove::frontends
