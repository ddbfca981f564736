#include "cli/doctor/cleaning.h"

#include <absl/strings/str_split.h>
#include <fnmatch.h>

#include "cli/doctor/systemd.h"

namespace filprove::cli {

void check_cleaning(const std::filesystem::path& folder, Findings& findings) {
  std::error_code missing;
  const std::filesystem::path real = canonical(folder, missing);
  if (missing) return;
  // A line of tmpfiles.d is TYPE PATH MODE USER GROUP AGE. The line of the innermost folder
  // decides, and of several for that folder the first.
  std::string innermost;
  std::string age;
  const std::string rules = output_of("systemd-tmpfiles --cat-config");
  for (const std::string_view line : absl::StrSplit(rules, '\n')) {
    const std::vector<std::string> fields = words_of(std::string(line));
    if (fields.size() < 2) continue;
    const std::string& path = fields[1];
    if (fields[0].starts_with('x') && fnmatch(path.c_str(), real.c_str(), FNM_LEADING_DIR) == 0) {
      return;
    }
    if (fields[0].find_first_of("dDevqQ") == 0 && is_within(real, path) &&
        path.size() > innermost.size()) {
      innermost = path;
      age = fields.size() > 5 && fields[5] != "-" ? fields[5] : "";
    }
  }
  if (age.empty()) return;
  findings.warn("cleaning",
                concat("systemd deletes files under ", innermost, " that are unread for ", age,
                       ", and so the keys in ", real.string()),
                concat("add the line `x ", real.string(), "` to /etc/tmpfiles.d/keys.conf"));
}

}  // namespace filprove::cli
