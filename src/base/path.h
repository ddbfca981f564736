// Paths as people write them.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace filprove {

// Expands a leading ~ or ~USER, which a shell leaves alone in --flag=~/x, and nothing else does in
// a file. Throws kUsage for an unknown user, or a leading variable such as $HOME.
std::filesystem::path user_path(std::string_view text);

// Empty, or a sentence that names the link on the way to `path` that leads nowhere, and its target.
std::string dangling_link(const std::filesystem::path& path);

// Makes the folder and those above it. Returns false if it was there. Throws kMachine.
bool make_folders(const std::filesystem::path& folder);

}  // namespace filprove
