// The two protocols of systemd that the daemon speaks: sd_listen_fds(3) and sd_notify(3). Neither
// needs libsystemd, and without systemd both do nothing.
#pragma once

#include <string_view>
#include <vector>

#include "frontends/sockets.h"

namespace filprove::daemon {

// The sockets that systemd passed to this process. A FileDescriptorName with a dot in it, as
// systemd's default has, or none, stands for the gRPC listener. Throws kUsage if one is not a
// listening stream socket.
std::vector<frontends::SharedSocket> sockets_from_systemd();

// Whether it hears this process, and so can follow a handover.
bool is_under_systemd();

// Sends assignments such as "READY=1", one a line.
void notify_systemd(std::string_view state);

}  // namespace filprove::daemon
