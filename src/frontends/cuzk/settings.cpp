#include "frontends/cuzk/settings.h"

#include <unistd.h>

#include "base/bytes.h"
#include "base/error.h"
#include "frontends/cuzk/rpc_server.h"
#include "frontends/cuzk/transport.h"
#include "frontends/sockets.h"

namespace filprove::frontends {

ConfigReaders CuzkSettings::readers() {
  using Value = const ConfigValue&;
  return {
      {"daemon.listen", [this](Value v) { Address::parse(listen = v.text()); }},
      {"daemon.socket_group", [this](Value v) { socket_group = v.text_or_number(); }},
      {"daemon.socket_mode", [this](Value v) { socket_mode = v.mode(); }},
      {"daemon.max_message_size",
       [this](Value v) {
         max_message_bytes = v.size();
         if (max_message_bytes < kKiB || max_message_bytes > kGiB) {
           fail(Fault::kUsage, "it must be from 1KiB to 1GiB");
         }
       }},
      {"tls.certificate", [this](Value v) { tls.certificate = v.path(); }},
      {"tls.key", [this](Value v) { tls.key = v.path(); }},
      {"tls.client_ca", [this](Value v) { tls.client_ca = v.path(); }},
  };
}

void CuzkSettings::check() const {
  if (tls.certificate.empty() != tls.key.empty() || (!tls.client_ca.empty() && tls.key.empty())) {
    fail(Fault::kUsage, "TLS needs both tls.certificate and tls.key");
  }
}

Checks CuzkSettings::preflight() const {
  Checks checks = {[this] { load_tls(tls); }};
  // On a host with systemd, filprove.socket makes the default socket, which our user could not.
  if (listen != kDefaultAddress || !socket_group.empty() ||
      access("/run/systemd/system", F_OK) != 0) {
    checks.emplace_back(
        [this] { check_listening(Address::parse(listen), {socket_group, socket_mode}); });
  }
  return checks;
}

std::unique_ptr<Frontend> CuzkSettings::start(const FrontendContext& context) const {
  return std::make_unique<RpcServer>(*this, context);
}

}  // namespace filprove::frontends
