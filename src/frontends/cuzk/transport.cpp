#include "frontends/cuzk/transport.h"

#include <netdb.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <poll.h>
#include <sys/socket.h>

#include "base/error.h"
#include "base/log.h"

namespace filprove::frontends {
namespace {

std::string tls_reason() {
  const unsigned long code = ERR_get_error();
  ERR_clear_error();
  if (ERR_SYSTEM_ERROR(code)) return system_reason(ERR_GET_REASON(code));
  const char* const reason = ERR_reason_error_string(code);
  return reason != nullptr ? reason : "it is not in PEM format";
}

int choose_http2(SSL* /*tls*/, const uint8_t** chosen, uint8_t* length, const uint8_t* offered,
                 unsigned offered_length, void* /*argument*/) {
  static constexpr std::array<uint8_t, 3> kOurs = {2, 'h', '2'};
  const int result = SSL_select_next_proto(const_cast<uint8_t**>(chosen), length, kOurs.data(),
                                           kOurs.size(), offered, offered_length);
  return result == OPENSSL_NPN_NEGOTIATED ? SSL_TLSEXT_ERR_OK : SSL_TLSEXT_ERR_ALERT_FATAL;
}

std::optional<size_t> plain_result(ssize_t count) {
  if (count > 0) return count;
  return count < 0 && errno == EAGAIN ? std::optional<size_t>(0) : std::nullopt;
}

}  // namespace

TlsContext load_tls(const TlsFiles& files) {
  if (files.certificate.empty()) return nullptr;
  TlsContext context(SSL_CTX_new(TLS_server_method()), SSL_CTX_free);
  SSL_CTX* const tls = context.get();
  const auto check = [](int result, std::string_view what, const std::filesystem::path& file) {
    if (result == 1) return;
    fail(Fault::kMachine, "cannot use ", file.string(), " as the TLS ", what, ": ", tls_reason());
  };
  ERR_clear_error();
  // Otherwise an encrypted key would have OpenSSL ask the terminal for its password.
  SSL_CTX_set_default_passwd_cb(tls, [](char*, int, int, void*) { return 0; });
  check(SSL_CTX_use_certificate_chain_file(tls, files.certificate.c_str()), "certificate",
        files.certificate);
  check(SSL_CTX_use_PrivateKey_file(tls, files.key.c_str(), SSL_FILETYPE_PEM), "key", files.key);
  check(SSL_CTX_check_private_key(tls), "key", files.key);
  if (!files.client_ca.empty()) {
    check(SSL_CTX_load_verify_file(tls, files.client_ca.c_str()), "authority", files.client_ca);
    SSL_CTX_set_client_CA_list(tls, SSL_load_client_CA_file(files.client_ca.c_str()));
    SSL_CTX_set_verify(tls, SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, nullptr);
  }
  SSL_CTX_set_min_proto_version(tls, TLS1_2_VERSION);
  // Without resumed sessions, every client is checked against the files as they are now.
  SSL_CTX_set_options(tls, SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_TICKET);
  SSL_CTX_set_session_cache_mode(tls, SSL_SESS_CACHE_OFF);
  SSL_CTX_set_num_tickets(tls, 0);
  SSL_CTX_set_mode(tls, SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER |
                            SSL_MODE_RELEASE_BUFFERS);
  SSL_CTX_set_alpn_select_cb(tls, choose_http2, nullptr);
  return context;
}

Transport::Transport(Descriptor socket, const TlsContext& tls)
    : socket_(std::move(socket)),
      tls_(tls ? SSL_new(tls.get()) : nullptr, SSL_free),
      read_event_(POLLIN),
      write_event_(POLLOUT) {
  if (!tls) return;
  if (!tls_ || SSL_set_fd(tls_.get(), socket_.get()) != 1) throw std::bad_alloc();
  SSL_set_accept_state(tls_.get());
}

std::string Transport::peer() const {
  sockaddr_storage storage{};
  auto* const address = reinterpret_cast<sockaddr*>(&storage);
  socklen_t size = sizeof storage;
  std::array<char, NI_MAXHOST> host{};
  if (getpeername(socket_.get(), address, &size) == 0 && storage.ss_family == AF_UNIX) {
    return "local";
  }
  getnameinfo(address, size, host.data(), host.size(), nullptr, 0, NI_NUMERICHOST);
  return host.data();
}

std::optional<size_t> Transport::read(std::span<char> buffer) {
  if (!tls_) return plain_result(recv(socket_.get(), buffer.data(), buffer.size(), 0));
  ERR_clear_error();
  read_event_ = POLLIN;
  return tls_result(SSL_read(tls_.get(), buffer.data(), buffer.size()), read_event_);
}

std::optional<size_t> Transport::write(std::string_view bytes) {
  if (!tls_) return plain_result(send(socket_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL));
  ERR_clear_error();
  write_event_ = POLLOUT;
  return tls_result(SSL_write(tls_.get(), bytes.data(), bytes.size()), write_event_);
}

std::optional<size_t> Transport::tls_result(int result, short& event) const {
  if (result > 0) return result;
  const int error = SSL_get_error(tls_.get(), result);
  if (error == SSL_ERROR_WANT_READ || error == SSL_ERROR_WANT_WRITE) {
    event = error == SSL_ERROR_WANT_READ ? POLLIN : POLLOUT;
    return 0;
  }
  if (error == SSL_ERROR_SSL && SSL_is_init_finished(tls_.get()) == 0) {
    log_info("a TLS handshake failed", {{"reason", tls_reason()}});
  }
  return std::nullopt;
}

}  // namespace filprove::frontends
