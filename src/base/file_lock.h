// Locks by which a process shows that it is still writing a file. One lasts until its descriptor is
// closed, so also a process that is killed gives it up.
#pragma once

#include <fcntl.h>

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

}  // namespace filprove
