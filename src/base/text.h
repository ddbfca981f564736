// Text that came from outside: making it safe to print, and reading a number from it.
#pragma once

#include <charconv>
#include <optional>
#include <string>
#include <string_view>

namespace filprove {

// The text on one line, with nothing that a terminal would obey. Control characters, line
// separators and direction marks become \n, \u001b and so on, and bytes that are not UTF-8 \ufffd.
std::string printable(std::string_view text);

// The text as a JSON string, quotes included, with the same escapes.
std::string json_string(std::string_view text);

// Nothing unless all of the text is a decimal number that the type can hold.
template <class Number>
std::optional<Number> whole_number(std::string_view text) {
  Number number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  return error == std::errc() && end == text.end() ? std::optional(number) : std::nullopt;
}

}  // namespace filprove
