// Shows a piece of someone's input in a message.
#pragma once

#include <string>
#include <string_view>

namespace filprove::filecoin {

// In quotes, cut to a length that suits one line, with '?' for all but printable ASCII.
inline std::string excerpt(std::string_view text) {
  constexpr size_t kMaxShown = 80;
  std::string shown = "'";
  for (const char c : text.substr(0, kMaxShown)) shown += c >= ' ' && c <= '~' ? c : '?';
  return shown + (text.size() > kMaxShown ? "...'" : "'");
}

}  // namespace filprove::filecoin
