#include "base/environment.h"

#include <cstdlib>

#include "base/error.h"
#include "base/path.h"

namespace filprove {

std::string_view unquoted(std::string_view text) {
  constexpr std::string_view kSpaces = " \t\r\n";
  text = text.substr(0, text.find_last_not_of(kSpaces) + 1);
  if (!text.empty()) text.remove_prefix(text.find_first_not_of(kSpaces));
  const bool is_quoted =
      text.size() >= 2 && text.front() == text.back() && (text[0] == '"' || text[0] == '\'');
  return is_quoted ? text.substr(1, text.size() - 2) : text;
}

std::string environment(const char* name) {
  const char* const value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe)
  return std::string(value == nullptr ? "" : unquoted(value));
}

std::filesystem::path path_in_environment(const char* name) {
  try {
    return user_path(environment(name));
  } catch (const Error& error) {
    throw error.prefixed(concat(name, ": "));
  }
}

}  // namespace filprove
