#include "frontends/web/settings.h"

#include "frontends/sockets.h"
#include "frontends/web/status_server.h"

namespace filprove::frontends {

ConfigReaders WebSettings::readers() {
  return {{"daemon.status_listen", [this](const ConfigValue& v) { listen = v.host_and_port(); }}};
}

Checks WebSettings::preflight() const {
  if (listen.empty()) return {};
  return {[this] { check_listening(Address::parse(listen)); }};
}

std::unique_ptr<Frontend> WebSettings::start(const FrontendContext& context) const {
  if (listen.empty()) return nullptr;
  return std::make_unique<StatusServer>(Address::parse(listen), context);
}

}  // namespace filprove::frontends
