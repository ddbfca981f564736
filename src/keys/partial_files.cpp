#include "keys/partial_files.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <optional>

#include "base/bytes.h"
#include "base/descriptor.h"
#include "base/file_lock.h"
#include "base/log.h"
#include "groth16/derived_key.h"

namespace filprove::keys {
namespace {

namespace fs = std::filesystem;

// NAME.derived.partial is a checkpoint, and OutputFile writes to NAME.KIND.PID-SERIAL.partial.
std::optional<PartialFile::State> state_when_unused(const fs::path& path) {
  if (path.extension() != ".partial") return {};
  const std::string tag = path.stem().extension();
  if (tag == ".derived") return PartialFile::kResumable;
  const fs::path kind = path.stem().stem().extension();
  const bool is_ours = (kind == ".params" || kind == ".vk" || kind == ".derived") &&
                       std::ranges::count(tag, '-') == 1 &&
                       tag.find_first_not_of(".-0123456789") == std::string::npos;
  return is_ours ? std::optional(PartialFile::kAbandoned) : std::nullopt;
}

std::optional<PartialFile> look_at(const fs::path& path) {
  const auto unused = state_when_unused(path);
  struct stat status{};
  if (!unused || lstat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return {};
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  const bool in_use = is_locked_by_another(file.get());
  return PartialFile{path, static_cast<uint64_t>(status.st_size),
                     in_use ? PartialFile::kInUse : *unused};
}

void remove_and_log(const PartialFile& file) {
  std::error_code error;
  if (fs::remove(file.path, error)) {
    log_info("removed an unfinished file",
             {{"file", file.path.string()}, {"size", format_size(file.bytes)}});
  } else if (error) {
    log_warn("cannot remove an unfinished file",
             {{"file", file.path.string()}, {"reason", error.message()}});
  }
}

}  // namespace

std::string_view PartialFile::state_name() const {
  return std::array{"in use", "resumable", "abandoned"}.at(state);
}

std::vector<PartialFile> partial_files(const KeyFolder& folder) {
  std::error_code error;
  std::vector<fs::path> folders = {folder.path};
  if (!folder.derived_path.empty() && !fs::equivalent(folder.path, folder.derived_path, error)) {
    folders.push_back(folder.derived_path);
  }
  std::vector<PartialFile> found;
  for (const fs::path& path : folders) {
    for (fs::directory_iterator entry(path, error); entry != fs::end(entry);
         entry.increment(error)) {
      if (const auto file = look_at(entry->path())) found.push_back(*file);
    }
  }
  std::ranges::sort(found, {}, &PartialFile::path);
  return found;
}

void remove_abandoned_files(const KeyFolder& folder) {
  for (const PartialFile& file : partial_files(folder)) {
    if (file.state == PartialFile::kAbandoned) remove_and_log(file);
  }
}

void remove_checkpoint(const fs::path& derived) {
  const auto file = look_at(groth16::checkpoint_path(derived));
  if (file && file->state == PartialFile::kResumable) remove_and_log(*file);
}

}  // namespace filprove::keys
