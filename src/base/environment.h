// Environment variables, as they arrive from shells and env files.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace filprove {

// Without the white space and the pair of quotes around it.
std::string_view unquoted(std::string_view text);

// Empty if it is not set. `docker --env-file` keeps a value's quotes, and a file from Windows its
// carriage return; this drops both.
std::string environment(const char* name);

// The same, as user_path() reads it. Throws kUsage, naming the variable.
std::filesystem::path path_in_environment(const char* name);

}  // namespace filprove
