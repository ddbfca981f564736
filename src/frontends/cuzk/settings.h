// The settings of the gRPC front end, which speaks cuzk's protocol to Curio.
#pragma once

#include "frontends/frontend.h"

namespace filprove::frontends {

inline constexpr std::string_view kDefaultAddress = "unix:///run/curio/cuzk.sock";

// PEM files. With a certificate the listener speaks only TLS; with `client_ca` it also demands a
// client certificate that this authority signed.
struct TlsFiles {
  std::filesystem::path certificate;
  std::filesystem::path key;
  std::filesystem::path client_ca;
};

struct CuzkSettings {
  ConfigReaders readers();
  void check() const;
  [[nodiscard]] Checks preflight() const;
  [[nodiscard]] std::unique_ptr<Frontend> start(const FrontendContext& context) const;

  // "unix:///path" or "host:port". With port 0 the system picks one, and the log tells which.
  std::string listen{kDefaultAddress};
  std::string socket_group;  // a name or number; empty leaves the process's
  unsigned socket_mode = 0660;
  uint64_t max_message_bytes = uint64_t{128} << 20;
  TlsFiles tls;
};

}  // namespace filprove::frontends
