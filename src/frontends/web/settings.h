// The settings of the HTTP front end: the status page, health and metrics.
#pragma once

#include "frontends/frontend.h"

namespace filprove::frontends {

struct WebSettings {
  ConfigReaders readers();
  void check() const {}
  [[nodiscard]] Checks preflight() const;
  [[nodiscard]] std::unique_ptr<Frontend> start(const FrontendContext& context) const;

  std::string listen;  // "host:port"; empty for no HTTP
};

}  // namespace filprove::frontends
