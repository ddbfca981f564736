// The status listener. All is by GET:
//   /                  the page, embedded at build time from page/
//   /status            status_json()
//   /timeline?since=N  timeline_json(); N is the `next` of the last answer, or 0
//   /trace             the timeline as a download that Perfetto opens
//   /metrics           Prometheus text
//   /health, /ready    200, or else 503 and the reason
// telemetry/reports/questions.h has the rest.
#pragma once

#include <memory>

#include "frontends/address.h"
#include "frontends/frontend.h"
#include "frontends/web/settings.h"

namespace filprove::frontends {

class HttpServer;

class StatusServer : public Frontend {
 public:
  // Serves until it is destroyed. Throws kMachine if it cannot listen.
  StatusServer(Address address, const FrontendContext& context, WebOrigins origins = {});
  ~StatusServer() override;

  [[nodiscard]] LogField endpoint() const override { return {"status", address_.text()}; }
  // With the port that the system picked, if it was 0.
  [[nodiscard]] const Address& address() const { return address_; }
  void stop_accepting() override;
  [[nodiscard]] bool has_clients() const override;

 private:
  class Routes;

  Address address_;
  std::unique_ptr<const Routes> routes_;
  std::unique_ptr<HttpServer> http_;
};

}  // namespace filprove::frontends
