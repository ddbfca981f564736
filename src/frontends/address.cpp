#include "frontends/address.h"

#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>
#include <curl/curl.h>
#include <sys/un.h>

#include <memory>
#include <vector>

#include "base/environment.h"
#include "base/error.h"
#include "base/path.h"
#include "base/text.h"

namespace filprove::frontends {
namespace {

constexpr size_t kLongestSocketPath = sizeof(sockaddr_un::sun_path) - 1;

[[noreturn]] void refuse(std::string_view text, std::string_view cause) {
  // What stands before an @ may be a password, and before a multiaddr a token.
  const bool may_be_secret =
      text.find('@') != std::string_view::npos || text.find(":/ip") != std::string_view::npos;
  fail(Fault::kUsage, may_be_secret ? "this" : concat('\'', text, '\''),
       " is not an address: ", cause,
       "; write it as in 127.0.0.1:9820, [::1]:9820 or unix:///run/filprove.sock");
}

Address socket_address(std::string_view text, std::string_view name) {
  if (name.empty()) refuse(text, "it names no socket");
  const std::filesystem::path path = absolute(user_path(name)).lexically_normal();
  if (path.native().size() > kLongestSocketPath) {
    fail(Fault::kUsage, "the socket path ", path.string(), " is longer than the ",
         kLongestSocketPath, " bytes that the system allows");
  }
  return {.socket = path};
}

Address tcp_address(std::string_view text, std::string_view place) {
  // As in Go, no host means all of this machine's addresses.
  const bool lacks_host = place.starts_with(':') && !place.starts_with("::");
  const std::string whole = concat("http://", lacks_host ? "0.0.0.0" : "", place);
  const std::unique_ptr<CURLU, void (*)(CURLU*)> url(curl_url(), curl_url_cleanup);
  if (const CURLUcode code = curl_url_set(url.get(), CURLUPART_URL, whole.c_str(), 0)) {
    refuse(text, curl_url_strerror(code));
  }
  const auto part = [&](CURLUPart which) -> std::string {
    char* value = nullptr;
    curl_url_get(url.get(), which, &value, 0);
    const std::unique_ptr<char, void (*)(void*)> owner(value, curl_free);
    return value != nullptr ? value : "";
  };
  const auto port = whole_number<uint16_t>(part(CURLUPART_PORT));
  if (!port) refuse(text, "it lacks a host or a port");
  if (part(CURLUPART_PATH) != "/" || place.find_first_of("@?#") != std::string_view::npos) {
    refuse(text, "it has more than a host and a port");
  }
  std::string host = part(CURLUPART_HOST);
  if (host.starts_with('[')) host = host.substr(1, host.size() - 2);
  if (const std::string zone = part(CURLUPART_ZONEID); !zone.empty()) host += '%' + zone;
  return {.host = host, .port = *port};
}

// Lotus's form, as in /ip4/127.0.0.1/tcp/2345/http. Any other absolute path is a socket's.
Address multiaddr_or_socket(std::string_view text) {
  const std::vector<std::string_view> parts = absl::StrSplit(text, '/', absl::SkipEmpty());
  const std::string_view family = parts.empty() ? "" : parts[0];
  if (family != "ip4" && family != "ip6" && family != "dns" && family != "dns4" &&
      family != "dns6") {
    return socket_address(text, text);
  }
  if (!(parts.size() == 4 || (parts.size() == 5 && parts[4] == "http")) || parts[2] != "tcp") {
    refuse(text, "a multiaddr must end in /tcp/PORT or /tcp/PORT/http");
  }
  return tcp_address(text, family == "ip6" ? concat('[', parts[1], "]:", parts[3])
                                           : concat(parts[1], ':', parts[3]));
}

}  // namespace

Address Address::parse(std::string_view text) {
  text = unquoted(text);
  std::string_view rest = text;
  if (absl::ConsumePrefix(&rest, "unix://") || absl::ConsumePrefix(&rest, "unix:")) {
    return socket_address(text, rest);
  }
  if (text.starts_with('/')) return multiaddr_or_socket(text);
  for (const char* scheme : {"http://", "tcp://", "grpc://", "dns:///", "passthrough:///"}) {
    if (absl::ConsumePrefix(&rest, scheme)) break;
  }
  if (rest.starts_with("https://")) refuse(text, "TLS is chosen with --tls-ca or the [tls] table");
  if (rest.find("://") != std::string_view::npos) refuse(text, "its scheme is unknown");
  return tcp_address(text, rest);
}

std::string Address::text() const {
  if (!socket.empty()) return "unix://" + socket.string();
  return host.find(':') == std::string::npos ? concat(host, ':', port)
                                             : concat('[', host, "]:", port);
}

}  // namespace filprove::frontends
