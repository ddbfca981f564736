#include "frontends/address.h"

#include <sys/un.h>

#include <optional>

#include "base/error.h"
#include "base/text.h"

namespace filprove::frontends {
namespace {

namespace fs = std::filesystem;

constexpr size_t kLongestSocketPath = sizeof(sockaddr_un::sun_path) - 1;

bool strip(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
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

}  // namespace filprove::frontends
