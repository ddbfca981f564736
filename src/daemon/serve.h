// The daemon.
#pragma once

#include "engine/catalog.h"
#include "server/config.h"

namespace filprove::server {

// Serves until SIGTERM or SIGINT, drains, and returns; a second signal cuts the drain short. Sets
// its own signal handlers. Throws if it cannot start, and kDevice once no device is left.
//
// When it accepts calls it logs "listening" with the field `address`, and `status` if HTTP is on.
void serve(const Config& config);
// The same on other devices or circuits, as tests need.
void serve(const Config& config, std::vector<engine::Device> devices, engine::Catalog catalog);

}  // namespace filprove::server
