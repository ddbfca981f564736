#include "keys/listing.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <format>

#include "base/descriptor.h"

namespace filprove::keys {
namespace {

namespace fs = std::filesystem;

int64_t nanoseconds(timespec time) { return (time.tv_sec * int64_t{1'000'000'000}) + time.tv_nsec; }

// `path` is the file itself, or the innermost folder on the way to it that can be looked at.
std::string no_permission(fs::path path) {
  struct stat status{};
  while (stat(path.c_str(), &status) != 0 && path.has_relative_path()) path = path.parent_path();
  return std::format(
      "user {} has no permission to {} {}, which has mode {:04o}, owner {} and group {}", geteuid(),
      S_ISDIR(status.st_mode) ? "enter the folder" : "read", path.string(), status.st_mode & 07777,
      status.st_uid, status.st_gid);
}

}  // namespace

bool FileListing::is_missing() const { return error == ENOENT || error == ENOTDIR; }

FileListing list_file(const fs::path& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0) return {.error = errno};
  return {.id = {status.st_dev, status.st_ino, static_cast<uint64_t>(status.st_size),
                 nanoseconds(status.st_mtim)},
          .changed_ns = nanoseconds(status.st_ctim)};
}

fs::path aria2_mark(const fs::path& file) { return file.string() + ".aria2"; }

fs::path download_folder(const fs::path& file) { return file.string() + ".download"; }

KeyListing list_key(const KeyFiles& files) {
  KeyListing listing{list_file(files.params), list_file(files.vk), list_file(files.derived)};
  const fs::path aria2 = aria2_mark(files.params);
  const fs::path ours = download_folder(files.params);
  if (list_file(aria2).exists()) {
    listing.download = aria2;
  } else if (listing.params.is_missing() && list_file(ours).exists()) {
    listing.download = ours;
  }
  return listing;
}

std::string why_unreadable(const fs::path& path) {
  if (Descriptor(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK))) return {};
  const int error = errno;
  if (error == EACCES) return no_permission(absolute(path));
  if (error == EMFILE || error == ENFILE) {
    fail(Fault::kResource, "cannot open ", path.string(), ": too many files are open");
  }
  return std::format("cannot open {}: {}", path.string(), system_reason(error));
}

}  // namespace filprove::keys
