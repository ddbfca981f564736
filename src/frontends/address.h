// The address of a listener.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace filprove::frontends {

struct Address {
  // "unix:///path" or "host:port", also as Go, gRPC and Lotus write them: ":3456", "/run/a.sock",
  // "http://host:port/", "dns:///host:port", "/ip4/127.0.0.1/tcp/2345/http". Throws kUsage.
  static Address parse(std::string_view text);

  // As parse() and gRPC read it.
  [[nodiscard]] std::string text() const;
  bool operator==(const Address&) const = default;

  std::filesystem::path socket;  // absolute; empty for TCP
  std::string host;              // without brackets
  int port = 0;
};

}  // namespace filprove::frontends
