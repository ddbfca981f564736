#include "frontends/web/settings.h"

#include "base/error.h"
#include "frontends/sockets.h"
#include "frontends/web/status_server.h"

namespace filprove::server {

ConfigReaders WebSettings::readers() {
  const auto read_address = [this](const ConfigValue& value) {
    listen = value.text();
    if (!listen.empty() && !Address::parse(listen).socket.empty()) {
      fail(Fault::kUsage, "it must be host:port");
    }
  };
  return {{"daemon.status_listen", read_address}};
}

Checks WebSettings::preflight() const {
  if (listen.empty()) return {};
  return {[this] { check_listening(Address::parse(listen)); }};
}

std::unique_ptr<Frontend> WebSettings::start(const FrontendContext& context) const {
  if (listen.empty()) return nullptr;
  return std::make_unique<StatusServer>(Address::parse(listen), context);
}

}  // namespace filprove::server
