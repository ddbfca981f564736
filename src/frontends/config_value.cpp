#include "frontends/config_value.h"

#include <charconv>

#include "base/bytes.h"
#include "base/error.h"
#include "base/path.h"
#include "frontends/address.h"

namespace filprove::frontends {
namespace {

template <class T>
const T& exactly(const ConfigValue& given, std::string_view what) {
  const T* const value = std::get_if<T>(&given.value);
  if (value == nullptr) fail(Fault::kUsage, "it must be ", what);
  return *value;
}

}  // namespace

std::string ConfigValue::text() const { return exactly<std::string>(*this, "text in quotes"); }

std::filesystem::path ConfigValue::path() const { return user_path(text()); }

bool ConfigValue::operator==(const ConfigValue& other) const { return value == other.value; }

bool ConfigValue::flag() const { return exactly<bool>(*this, "true or false, without quotes"); }

uint32_t ConfigValue::number(uint32_t lowest, uint32_t highest) const {
  const auto number = exactly<int64_t>(*this, "a whole number, without quotes");
  if (number < lowest || number > highest) {
    fail(Fault::kUsage, "it must be from ", lowest, " to ", highest, ", not ", number);
  }
  return number;
}

std::string ConfigValue::text_or_number() const {
  if (const auto* number = std::get_if<int64_t>(&value)) return std::to_string(*number);
  return exactly<std::string>(*this, "text in quotes, or a whole number");
}

uint64_t ConfigValue::size() const { return parse_size(text_or_number()); }

std::optional<uint64_t> ConfigValue::size_or_auto() const {
  const std::string written = text_or_number();
  if (written == "auto" || written == "Auto" || written == "AUTO") return std::nullopt;
  return parse_size(written);
}

std::chrono::milliseconds ConfigValue::duration() const { return parse_duration(text_or_number()); }

std::vector<ConfigValue> ConfigValue::list() const {
  return exactly<std::vector<ConfigValue>>(*this, "a list in square brackets");
}

std::string ConfigValue::host_and_port() const {
  std::string address = text();
  if (!address.empty() && !Address::parse(address).socket.empty()) {
    fail(Fault::kUsage, "it must be host:port");
  }
  return address;
}

// TOML reads 660 as decimal, so only quotes or 0o660 can mean what chmod means.
unsigned ConfigValue::mode() const {
  if (is_octal) return number(0, 0777);
  constexpr std::string_view kWhat = "octal digits in quotes, such as \"0660\"";
  const std::string digits = exactly<std::string>(*this, kWhat);
  unsigned mode = 0;
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), mode, 8);
  if (error != std::errc() || *end != '\0' || mode > 0777)
    fail(Fault::kUsage, "it must be ", kWhat);
  return mode;
}

}  // namespace filprove::frontends
