#include "frontends/web/settings.h"

#include <absl/strings/ascii.h>
#include <absl/strings/strip.h>

#include "base/error.h"
#include "frontends/sockets.h"
#include "frontends/web/status_server.h"

namespace filprove::frontends {
namespace {

std::string origin_of(const ConfigValue& value) {
  const std::string text = absl::AsciiStrToLower(absl::StripAsciiWhitespace(value.text()));
  std::string_view place = absl::StripSuffix(text, "/");
  const bool is_secure = absl::ConsumePrefix(&place, "https://");
  if (!is_secure) place = absl::StripPrefix(place, "http://");
  place = absl::StripSuffix(place, is_secure ? ":443" : ":80");
  if (place.empty() || place.starts_with(':') ||
      place.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789.-_:[]") != place.npos) {
    fail(Fault::kUsage,
         "must list addresses without a path or a wildcard, as in \"http://host:9821\"");
  }
  return concat(is_secure ? "https://" : "http://", place);
}

auto reader_into(std::vector<std::string>& origins) {
  return [&origins](const ConfigValue& value) {
    origins.clear();
    for (const ConfigValue& entry : value.list()) origins.push_back(origin_of(entry));
  };
}

}  // namespace

ConfigReaders WebSettings::readers() {
  return {{"daemon.status_listen", [this](const ConfigValue& v) { listen = v.host_and_port(); }},
          {"daemon.status_origins", reader_into(origins.readers)},
          {"daemon.fleet", reader_into(origins.fleet)}};
}

Checks WebSettings::preflight() const {
  if (listen.empty()) return {};
  return {[this] { check_listening(Address::parse(listen)); }};
}

std::unique_ptr<Frontend> WebSettings::start(const FrontendContext& context) const {
  if (listen.empty()) return nullptr;
  return std::make_unique<StatusServer>(Address::parse(listen), context, origins);
}

}  // namespace filprove::frontends
