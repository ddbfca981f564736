// Carries one client's connection to gRPC, through TLS and an Http2Tap.
#pragma once

#include <memory>

#include "frontends/acceptor.h"
#include "frontends/cuzk/socket_pairs.h"
#include "frontends/cuzk/transport.h"
#include "frontends/cuzk/uploads.h"

namespace filprove::frontends {

// The client's socket, and both ends of a socket pair.
inline constexpr size_t kDescriptorsPerRelay = 3;

// The relay opens a pair once the client has said something. The client waits until there is one.
std::unique_ptr<Connection> make_relay(Transport client, Uploads& uploads, SocketPairs& pairs);

}  // namespace filprove::frontends
