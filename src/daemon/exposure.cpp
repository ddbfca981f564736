#include "daemon/exposure.h"

#include <format>

#include "frontends/address.h"

namespace filprove::daemon {
namespace {

namespace fs = std::filesystem;

bool is_on_every_network(const std::string& listen) {
  if (listen.empty()) return false;
  const std::string host = frontends::Address::parse(listen).host;
  return host == "0.0.0.0" || host == "::";
}

}  // namespace

void check_secret_file(const fs::path& file, std::string_view secret,
                       std::vector<Exposure>& found) {
  std::error_code error;
  const fs::file_status status = fs::status(file, error);
  if (!is_regular_file(status) ||
      (status.permissions() & fs::perms::others_read) == fs::perms::none) {
    return;
  }
  found.push_back({std::format("{} holds {}, and has mode {:04o}, so every user may read it",
                               file.string(), secret, static_cast<unsigned>(status.permissions())),
                   "run `chmod o-r` on it, and leave it to the daemon's user or group"});
}

std::vector<Exposure> find_exposures(const Config& config) {
  std::vector<Exposure> found;
  const std::string bind_privately = "name a private address, or keep others out with a firewall";
  const auto& rpc = config.of<frontends::CuzkSettings>();
  if (is_on_every_network(rpc.listen) && rpc.tls.client_ca.empty()) {
    found.push_back(
        {concat("daemon.listen is ", rpc.listen,
                ", so whoever reaches this host on any network can send and cancel jobs"),
         bind_privately});
  }
  if (const std::string& listen = config.of<frontends::WebSettings>().listen;
      is_on_every_network(listen)) {
    found.push_back({concat("daemon.status_listen is ", listen,
                            ", so whoever reaches this host on any network can read its jobs"),
                     bind_privately});
  }
  if (!frontends::Address::parse(rpc.listen).socket.empty() && (rpc.socket_mode & 0002) != 0) {
    found.push_back({std::format("daemon.socket_mode is {:04o}, so every user of this host can "
                                 "send and cancel jobs",
                                 rpc.socket_mode),
                     "use 0660, and add Curio's user to daemon.socket_group"});
  }
  if (const auto info = config.given.find("lotus.miner_api_info");
      info != config.given.end() && !info->second.text().empty()) {
    check_secret_file(config.file, "the miner's admin token", found);
  }
  check_secret_file(rpc.tls.key, "the TLS key", found);
  return found;
}

}  // namespace filprove::daemon
