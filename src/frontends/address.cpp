#include "server/address.h"

#include <grp.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include <charconv>
#include <optional>
#include <system_error>

#include "base/error.h"

namespace filprove::server {
namespace {

namespace fs = std::filesystem;

constexpr size_t kLongestSocketPath = sizeof(sockaddr_un::sun_path) - 1;

bool strip(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

template <class Number>
std::optional<Number> whole_number(std::string_view text) {
  Number number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  return error == std::errc() && end == text.end() ? std::optional(number) : std::nullopt;
}

std::string last_error() { return std::generic_category().message(errno); }

bool refuses_connections(const fs::path& path) {
  sockaddr_un address{.sun_family = AF_UNIX};
  path.native().copy(address.sun_path, kLongestSocketPath);
  const int probe = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
  const bool refused =
      connect(probe, reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0 &&
      errno == ECONNREFUSED;
  close(probe);
  return refused;
}

}  // namespace

Address Address::parse(std::string_view text) {
  std::string_view rest = text;
  if (strip(rest, "unix://") || strip(rest, "unix:")) {
    if (rest.empty()) fail(Fault::kUsage, "'", text, "' names no socket");
    const fs::path path = fs::absolute(rest).lexically_normal();
    if (path.native().size() > kLongestSocketPath) {
      fail(Fault::kUsage, "the socket path ", path.string(), " is longer than the ",
           kLongestSocketPath, " bytes that the system allows");
    }
    return {.socket = path};
  }
  strip(rest, "http://");
  const size_t colon = rest.rfind(':');
  std::string_view host = rest.substr(0, colon);
  const auto port = whole_number<uint16_t>(rest.substr(colon + 1));
  const bool bracketed = host.ends_with(']') && strip(host, "[");
  if (bracketed) host.remove_suffix(1);
  if (colon == std::string_view::npos || !port || host.empty() ||
      host.find_first_of(bracketed ? "/ " : "/ :") != std::string_view::npos) {
    fail(Fault::kUsage, "'", text, "' is neither unix:///path nor host:port, as in 127.0.0.1:9820");
  }
  return {.host = std::string(host), .port = *port};
}

std::string Address::text() const {
  if (!socket.empty()) return "unix://" + socket.string();
  return host.find(':') == std::string::npos ? concat(host, ':', port)
                                             : concat('[', host, "]:", port);
}

void clear_socket_path(const fs::path& socket) {
  std::error_code error;
  const fs::path folder = socket.parent_path();
  fs::create_directories(folder, error);
  if (error || access(folder.c_str(), W_OK) != 0) {
    fail(Fault::kMachine, "cannot make a socket in ", folder.string(), ": ",
         error ? error.message() : last_error(), "; choose another address with --listen");
  }
  const fs::file_status status = fs::symlink_status(socket, error);
  if (!fs::exists(status)) return;
  if (!fs::is_socket(status)) fail(Fault::kMachine, socket.string(), " exists and is not a socket");
  if (!refuses_connections(socket)) {
    fail(Fault::kMachine, socket.string(), " is in use by another process");
  }
  fs::remove(socket, error);
}

void set_socket_access(const fs::path& socket, const std::string& group, unsigned mode) {
  if (!group.empty()) {
    std::optional<gid_t> id = whole_number<gid_t>(group);
    if (const ::group* named = getgrnam(group.c_str())) id = named->gr_gid;
    if (!id) fail(Fault::kUsage, "daemon.socket_group: there is no group '", group, "'");
    if (chown(socket.c_str(), static_cast<uid_t>(-1), *id) != 0) {
      fail(Fault::kMachine, "cannot give ", socket.string(), " to the group ", group, ": ",
           last_error(), "; the daemon's user must be a member");
    }
  }
  if (chmod(socket.c_str(), mode) != 0) {
    fail(Fault::kMachine, "cannot set the mode of ", socket.string(), ": ", last_error());
  }
}

}  // namespace filprove::server
