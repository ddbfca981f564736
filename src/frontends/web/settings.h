// The settings of the HTTP front end: the status page, health and metrics.
#pragma once

#include "frontends/frontend.h"

namespace filprove::frontends {

// Each is as a browser sends it: "http://host:port".
struct WebOrigins {
  std::vector<std::string> fleet;    // the status listeners that the page shows side by side
  std::vector<std::string> readers;  // the other sites whose pages may read this listener
};

struct WebSettings {
  ConfigReaders readers();
  void check() const {}
  [[nodiscard]] Checks preflight() const;
  [[nodiscard]] std::unique_ptr<Frontend> start(const FrontendContext& context) const;

  std::string listen;  // "host:port"; empty for no HTTP
  WebOrigins origins;
};

}  // namespace filprove::frontends
