#include "keys/fetch/fetch_lock.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

#include "base/descriptor.h"
#include "base/error.h"
#include "base/log.h"
#include "base/pause.h"

namespace filprove::keys {

FetchLock::FetchLock(const std::filesystem::path& folder, Work& work)
    : path_(folder / "fetch.lock") {
  if (try_lock()) return;
  log_info("waiting for another program to finish fetching keys", {{"lock", path_.string()}});
  while (!try_lock()) pause_for(std::chrono::milliseconds(250), work);
}

FetchLock::~FetchLock() {
  unlink(path_.c_str());
  close(descriptor_);
}

bool FetchLock::try_lock() {
  const auto fail_with = [&](int code) {
    fail(Fault::kMachine, "cannot lock ", path_.string(), ": ", system_reason(code));
  };
  descriptor_ = open(path_.c_str(), O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0666);
  if (descriptor_ < 0) fail_with(errno);
  struct flock whole{.l_type = F_WRLCK, .l_whence = SEEK_SET};
  const int refusal = fcntl(descriptor_, F_SETLK, &whole) == 0 ? 0 : errno;
  // The last holder may have removed the file between the opening and the locking.
  struct stat opened{};
  struct stat named{};
  if (refusal == 0 && fstat(descriptor_, &opened) == 0 && stat(path_.c_str(), &named) == 0 &&
      opened.st_ino == named.st_ino) {
    return true;
  }
  close(descriptor_);
  if (refusal != 0 && refusal != EAGAIN && refusal != EACCES) fail_with(refusal);
  return false;
}

}  // namespace filprove::keys
