// What systemd says of the units that the package installs.
#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

namespace filprove::cli {

// What a fixed shell command prints. Its errors are dropped, so a missing program prints nothing.
std::string output_of(const std::string& command);

class Unit {
 public:
  explicit Unit(const std::string& name);

  // False also on a host that does not run systemd.
  [[nodiscard]] bool is_installed() const { return text("LoadState") == "loaded"; }
  // A property as `systemctl show` prints it: its first line, all its lines, or their words.
  [[nodiscard]] std::string text(const std::string& property) const;
  [[nodiscard]] std::vector<std::string> lines(const std::string& property) const;
  [[nodiscard]] std::vector<std::string> words(const std::string& property) const;

 private:
  std::multimap<std::string, std::string> properties_;
};

// Split at white space, except in double quotes.
std::vector<std::string> words_of(const std::string& text);

// Whether `path` is `folder` or lies under it, going by their names.
bool is_within(const std::filesystem::path& path, const std::filesystem::path& folder);

}  // namespace filprove::cli
