// Making text that came from outside safe to print.
#pragma once

#include <string>
#include <string_view>

namespace filprove {

// The text on one line, with nothing that a terminal would obey. Control characters, line
// separators and direction marks become \n, \u001b and so on, and bytes that are not UTF-8 \ufffd.
std::string printable(std::string_view text);

// The text as a JSON string, quotes included, with the same escapes.
std::string json_string(std::string_view text);

}  // namespace filprove
