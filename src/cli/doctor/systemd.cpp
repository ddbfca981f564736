#include "cli/doctor/systemd.h"

#include <absl/strings/str_split.h>

#include <array>
#include <cstdio>
#include <iomanip>
#include <memory>
#include <sstream>

namespace filprove::cli {

std::string output_of(const std::string& command) {
  // NOLINTNEXTLINE(cert-env33-c, bugprone-command-processor)
  const std::unique_ptr<FILE, int (*)(FILE*)> pipe(popen((command + " 2>/dev/null").c_str(), "re"),
                                                   pclose);
  std::string output;
  std::array<char, 4096> line{};
  while (pipe && std::fgets(line.data(), line.size(), pipe.get()) != nullptr) output += line.data();
  return output;
}

Unit::Unit(const std::string& name) {
  const std::string shown = output_of("systemctl show " + name);
  for (const std::string_view line : absl::StrSplit(shown, '\n', absl::SkipEmpty())) {
    const std::pair<std::string, std::string> property =
        absl::StrSplit(line, absl::MaxSplits('=', 1));
    properties_.insert(property);
  }
}

std::vector<std::string> Unit::lines(const std::string& property) const {
  std::vector<std::string> found;
  for (auto [at, end] = properties_.equal_range(property); at != end; ++at) {
    if (!at->second.empty()) found.push_back(at->second);
  }
  return found;
}

std::string Unit::text(const std::string& property) const {
  const std::vector<std::string> all = lines(property);
  return all.empty() ? "" : all.front();
}

std::vector<std::string> Unit::words(const std::string& property) const {
  return words_of(text(property));
}

std::vector<std::string> words_of(const std::string& text) {
  std::vector<std::string> words;
  std::istringstream stream(text);
  for (std::string word; stream >> std::quoted(word);) words.push_back(word);
  return words;
}

bool is_within(const std::filesystem::path& path, const std::filesystem::path& folder) {
  return (path / "").lexically_normal().native().starts_with(
      (folder / "").lexically_normal().native());
}

}  // namespace filprove::cli
