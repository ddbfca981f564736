#include "daemon/systemd.h"

#include <sys/socket.h>
#include <sys/un.h>

#include <cstddef>
#include <cstdlib>
#include <sstream>

#include "base/error.h"
#include "base/log.h"

namespace filprove::daemon {
namespace {

constexpr int kFirstPassed = 3;

std::string variable(const char* name) {
  const char* const value = std::getenv(name);
  return value == nullptr ? "" : value;
}

int socket_option(int socket, int name) {
  int value = 0;
  socklen_t size = sizeof value;
  return getsockopt(socket, SOL_SOCKET, name, &value, &size) == 0 ? value : 0;
}

}  // namespace

std::vector<frontends::SharedSocket> sockets_from_systemd() {
  if (variable("LISTEN_PID") != std::to_string(getpid())) return {};
  int count = 0;
  std::istringstream(variable("LISTEN_FDS")) >> count;
  std::istringstream names(variable("LISTEN_FDNAMES"));
  std::vector<frontends::SharedSocket> sockets;
  for (int number = kFirstPassed; number - kFirstPassed < count; ++number) {
    if (socket_option(number, SO_ACCEPTCONN) == 0 ||
        socket_option(number, SO_TYPE) != SOCK_STREAM) {
      fail(Fault::kUsage, "descriptor ", number, " from systemd is not a listening socket: the ",
           "socket unit needs ListenStream, and Accept=no");
    }
    std::string role;
    getline(names, role, ':');
    if (role.empty() || role == "unknown" || role.find('.') != std::string::npos) {
      role = frontends::Sockets::kRpc;
    }
    sockets.emplace_back(Descriptor(number), role, /*from_systemd=*/true);
  }
  return sockets;
}

bool is_under_systemd() { return !variable("NOTIFY_SOCKET").empty(); }

void notify_systemd(std::string_view state) {
  const std::string path = variable("NOTIFY_SOCKET");
  if (path.empty()) return;
  sockaddr_un address{.sun_family = AF_UNIX};
  const size_t length = path.copy(address.sun_path, sizeof address.sun_path);
  if (path[0] == '@') address.sun_path[0] = '\0';  // the abstract namespace
  const Descriptor socket(::socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  if (sendto(socket.get(), state.data(), state.size(), MSG_DONTWAIT | MSG_NOSIGNAL,
             reinterpret_cast<const sockaddr*>(&address),
             offsetof(sockaddr_un, sun_path) + length) < 0) {
    log_warn("systemd could not be notified", {{"reason", system_reason()}});
  }
}

}  // namespace filprove::daemon
