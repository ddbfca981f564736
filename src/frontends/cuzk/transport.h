// The client's end of a connection, with or without TLS.
#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string_view>

#include "base/descriptor.h"
#include "frontends/cuzk/settings.h"

struct ssl_ctx_st;
struct ssl_st;

namespace filprove::frontends {

using TlsContext = std::shared_ptr<ssl_ctx_st>;

// Reads the files. Null if they name no certificate. Throws kMachine, naming the file at fault.
TlsContext load_tls(const TlsFiles& files);

// A socket that does not block.
class Transport {
 public:
  // Speaks TLS as a server if `tls` is not null.
  explicit Transport(Descriptor socket, const TlsContext& tls = nullptr);

  // Both give the number of bytes moved, which is zero if they would have to wait, and nothing once
  // the connection has ended.
  std::optional<size_t> read(std::span<char> buffer);
  std::optional<size_t> write(std::string_view bytes);

  [[nodiscard]] int descriptor() const { return socket_.get(); }
  // The client's IP address, or "local" on a Unix socket.
  [[nodiscard]] std::string peer() const;
  // The events of poll() that each waits for. With TLS, reading may have to write.
  [[nodiscard]] short read_event() const { return read_event_; }
  [[nodiscard]] short write_event() const { return write_event_; }

 private:
  std::optional<size_t> tls_result(int result, short& event) const;

  Descriptor socket_;
  std::unique_ptr<ssl_st, void (*)(ssl_st*)> tls_;
  short read_event_;
  short write_event_;
};

}  // namespace filprove::frontends
