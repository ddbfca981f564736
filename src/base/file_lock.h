// Locks by which a process shows that it is still writing a file. One lasts until its descriptor is
// closed, so also a process that is killed gives it up.
#pragma once

#include <fcntl.h>
#include <sys/stat.h>

#include <filesystem>

namespace filprove {

// False, with errno EAGAIN, if another descriptor has it.
inline bool try_lock_file(int descriptor) {
  struct flock whole{.l_type = F_WRLCK, .l_whence = SEEK_SET};
  return fcntl(descriptor, F_OFD_SETLK, &whole) == 0;
}

// Does not take the lock. Also true if there is no telling.
inline bool is_locked_by_another(int descriptor) {
  struct flock whole{.l_type = F_WRLCK, .l_whence = SEEK_SET};
  return fcntl(descriptor, F_OFD_GETLK, &whole) != 0 || whole.l_type != F_UNLCK;
}

// To ask after taking a lock: its last holder may have renamed or removed the file since we opened
// it.
inline bool still_has_name(int descriptor, const std::filesystem::path& path) {
  struct stat opened{};
  struct stat named{};
  return fstat(descriptor, &opened) == 0 && stat(path.c_str(), &named) == 0 &&
         opened.st_ino == named.st_ino;
}

}  // namespace filprove
