#include "frontends/trees/settings.h"

namespace filprove::frontends {

ConfigReaders TreesSettings::readers() {
  return {{"daemon.sector_socket", [this](const ConfigValue& v) { socket = v.path(); }}};
}

std::filesystem::path TreesSettings::socket_for(const Address& rpc) const {
  if (!rpc.socket.empty()) return rpc.socket.string() + ".sectors";
  return socket.empty() ? socket : absolute(socket);
}

std::unique_ptr<Frontend> TreesSettings::start(const FrontendContext& /*context*/) const {
  return nullptr;
}

}  // namespace filprove::frontends
