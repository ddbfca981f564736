// The daemon's end of the sector socket. It works only on the descriptors that a caller passes.
#pragma once

#include "frontends/frontend.h"
#include "frontends/sockets.h"

namespace filprove::frontends::trees {

std::unique_ptr<Frontend> make_server(const Listening& listening, engine::Engine& engine);

}  // namespace filprove::frontends::trees
