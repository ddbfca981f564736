// The daemon.
#pragma once

#include "daemon/config.h"
#include "engine/catalog.h"

namespace filprove::daemon {

struct ServeOptions {
  // Take the listeners over from a running filprove, once the WinningPoSt key is ready.
  bool replace = false;
  std::function<void()> reload;  // runs on SIGHUP
};

// Serves until SIGTERM or SIGINT or until it is replaced, drains, and returns; a second signal cuts
// the drain short. Sets its own signal handlers. Throws if it cannot start, and kDevice once no
// device is left.
//
// When it accepts calls it logs "listening" with the field `address`, and `status` if HTTP is on.
void serve(const Config& config, const ServeOptions& options = {});
// The same on other devices or circuits, as tests need.
void serve(const Config& config, std::vector<engine::Device> devices, engine::Catalog catalog,
           const ServeOptions& options = {});

}  // namespace filprove::daemon
