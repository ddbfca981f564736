#include "base/path.h"

#include <glob.h>

#include <memory>

#include "base/cause.h"

namespace filprove {

namespace fs = std::filesystem;

fs::path user_path(std::string_view text) {
  const std::string first(text.substr(0, text.find('/')));
  if (first.starts_with('$')) {
    fail(Fault::kUsage, "nothing has expanded ", first, "; write the path out, or start it with ~");
  }
  if (!first.starts_with('~')) return text;
  glob_t found{};
  const std::unique_ptr<glob_t, void (*)(glob_t*)> owner(&found, globfree);
  if (glob(first.c_str(), GLOB_TILDE_CHECK, nullptr, &found) != 0) {
    fail(Fault::kUsage, first, " is nobody's home folder; for a file of that name, write ./", text);
  }
  return concat(found.gl_pathv[0], text.substr(first.size()));
}

std::string dangling_link(const fs::path& path) {
  std::error_code error;
  fs::path start;
  for (const fs::path& part : path) {
    start /= part;
    if (is_symlink(start, error) && status(start, error).type() == fs::file_type::not_found) {
      return concat(start.string(), " is a link to ", read_symlink(start, error).string(),
                    ", which does not exist");
    }
  }
  return "";
}

bool make_folders(const fs::path& folder) {
  std::error_code error;
  const bool is_new = create_directories(folder, error);
  if (!error) return is_new;
  const std::string link = dangling_link(folder);
  fail(Fault::kMachine, Cause::kSystemCall, "cannot create ", folder.string(), ": ",
       link.empty() ? error.message() : link);
}

}  // namespace filprove
