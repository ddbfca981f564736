#include "frontends/trees/settings.h"

#include <sys/stat.h>

#include "base/error.h"
#include "frontends/sockets.h"
#include "frontends/trees/server.h"

namespace filprove::frontends {

ConfigReaders TreesSettings::readers() {
  return {{"daemon.sector_socket", [this](const ConfigValue& v) { socket = v.path(); }}};
}

std::filesystem::path TreesSettings::socket_for(const Address& rpc) const {
  if (!rpc.socket.empty()) return rpc.socket.string() + ".sectors";
  return socket.empty() ? socket : absolute(socket);
}

std::unique_ptr<Frontend> TreesSettings::start(const FrontendContext& context) const {
  const Address rpc = context.sockets.address_of(Sockets::kRpc);
  const Address address{.socket = socket_for(rpc)};
  if (address.socket.empty()) return nullptr;
  // Whoever may ask for proofs may ask for trees.
  SocketAccess access;
  if (struct stat status{}; stat(rpc.socket.c_str(), &status) == 0) {
    access = {std::to_string(status.st_gid), status.st_mode & ACCESSPERMS};
  }
  try {
    return trees::make_server(context.sockets.listen("sectors", address, access), context.engine);
  } catch (const Error& error) {
    if (rpc.socket.empty()) throw;
    // Nobody asked for this socket, and proofs must not depend on it.
    log_warn("this daemon cannot be asked to build trees", {{"reason", error.what()}});
    return nullptr;
  }
}

}  // namespace filprove::frontends
