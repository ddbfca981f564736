// The daemon's configuration, and its TOML file: cuzk's, with keys of our own.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "engine/devices.h"
#include "engine/settings.h"

namespace filprove::server {

inline constexpr std::string_view kDefaultConfigFile = "/data/zk/cuzk.toml";
inline constexpr std::string_view kDefaultAddress = "unix:///run/curio/cuzk.sock";

// PEM files. With a certificate the listener speaks only TLS; with `client_ca` it also demands a
// client certificate that this authority signed.
struct TlsFiles {
  std::filesystem::path certificate;
  std::filesystem::path key;
  std::filesystem::path client_ca;
};

struct Config {
  // "unix:///path" or "host:port". With port 0 the system picks one, and the log tells which.
  std::string listen{kDefaultAddress};
  std::string status_listen;  // "host:port"; empty for no HTTP
  std::string socket_group;   // a name or number; empty leaves the process's
  unsigned socket_mode = 0660;
  uint64_t max_message_bytes = uint64_t{128} << 20;
  engine::Duration drain_timeout = std::chrono::seconds(60);
  TlsFiles tls;
  uint32_t threads = 0;  // for all work on the host; 0 for every core

  engine::Settings engine;
  engine::DeviceSettings devices;

  // For the caller, who sets up the log: empty where the file does not say.
  std::string log_level;
  std::string log_format;
  // One for each key that means nothing here. serve() logs them.
  std::vector<std::string> warnings;
};

// Throws kUsage, with `name` and the line, for text that is not TOML or a malformed value. Where
// the text names no key folder, it is engine::default_params_folder().
Config parse_config(std::string_view text, std::string_view name);

// Without a path, reads kDefaultConfigFile. As in cuzk a missing file means the defaults, with a
// warning if it was named.
Config read_config(const std::optional<std::filesystem::path>& path);

}  // namespace filprove::server
