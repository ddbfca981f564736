// The settings of the sector socket, through which programs on this host have trees built.
#pragma once

#include "frontends/address.h"
#include "frontends/frontend.h"

namespace filprove::frontends {

struct TreesSettings {
  ConfigReaders readers();
  void check() const {}
  // After the gRPC front end.
  [[nodiscard]] std::unique_ptr<Frontend> start(const FrontendContext& context) const;

  // For a daemon whose gRPC address is `rpc`: beside a Unix socket, and otherwise `socket`.
  [[nodiscard]] std::filesystem::path socket_for(const Address& rpc) const;

  std::filesystem::path socket;  // empty for none
};

}  // namespace filprove::frontends
