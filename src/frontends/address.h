// Addresses, and the file of a Unix socket.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace filprove::server {

struct Address {
  // "unix:///path", "unix:path" or "host:port", which may follow "http://". Throws kUsage.
  static Address parse(std::string_view text);

  // As parse() and gRPC read it.
  [[nodiscard]] std::string text() const;

  std::filesystem::path socket;  // absolute; empty for TCP
  std::string host;              // without brackets
  int port = 0;
};

// Makes the socket's folder, and removes a socket that nobody listens on. Throws kMachine if
// another process does, or if something else has the name.
void clear_socket_path(const std::filesystem::path& socket);

// `group` is a name or a number; empty leaves it. Throws kUsage or kMachine.
void set_socket_access(const std::filesystem::path& socket, const std::string& group,
                       unsigned mode);

}  // namespace filprove::server
