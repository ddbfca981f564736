#include "base/text.h"

#include <array>
#include <bit>
#include <cstdint>
#include <format>

namespace filprove {
namespace {

constexpr uint32_t kReplacement = 0xfffd;

struct Character {
  uint32_t code;
  size_t bytes;
};

Character first_character(std::string_view text) {
  constexpr Character kInvalid = {kReplacement, 1};
  constexpr std::array<uint32_t, 5> kLowestByLength = {0, 0, 0x80, 0x800, 0x10000};
  const auto lead = static_cast<uint8_t>(text.front());
  const auto length = static_cast<size_t>(std::countl_one(lead));
  if (length == 0) return {lead, 1};
  if (length == 1 || length > 4 || length > text.size()) return kInvalid;
  uint32_t code = lead & (0x7fU >> length);
  for (const char next : text.substr(1, length - 1)) {
    if ((next & 0xc0) != 0x80) return kInvalid;
    code = (code << 6) | (next & 0x3f);
  }
  const bool is_surrogate = code >= 0xd800 && code <= 0xdfff;
  if (code < kLowestByLength.at(length) || code > 0x10ffff || is_surrogate) return kInvalid;
  return {code, length};
}

bool needs_escape(uint32_t code) {
  return code < 0x20 || (code >= 0x7f && code <= 0x9f) || (code >= 0x2028 && code <= 0x202e) ||
         (code >= 0x2066 && code <= 0x2069) || code == kReplacement;
}

std::string escape(std::string_view text, bool for_quotes) {
  std::string out;
  out.reserve(text.size());
  while (!text.empty()) {
    const auto [code, bytes] = first_character(text);
    if (code == '\n') {
      out += "\\n";
    } else if (needs_escape(code)) {
      out += std::format("\\u{:04x}", code);
    } else {
      if (for_quotes && (code == '"' || code == '\\')) out += '\\';
      out += text.substr(0, bytes);
    }
    text.remove_prefix(bytes);
  }
  return out;
}

}  // namespace

std::string printable(std::string_view text) { return escape(text, false); }

std::string json_string(std::string_view text) { return '"' + escape(text, true) + '"'; }

}  // namespace filprove
