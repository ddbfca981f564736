#include "keys/fetch/fetch_lock.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>

#include "base/error.h"
#include "base/file_lock.h"
#include "base/log.h"
#include "base/pause.h"

namespace filprove::keys {

FetchLock::FetchLock(const std::filesystem::path& folder, Work& work)
    : path_(folder / "fetch.lock") {
  if (try_lock()) return;
  log_info("waiting for another program to finish fetching keys", {{"lock", path_.string()}});
  while (!try_lock()) pause_for(std::chrono::milliseconds(250), work);
}

FetchLock::~FetchLock() { unlink(path_.c_str()); }

bool FetchLock::try_lock() {
  const auto fail_with = [&](int code) {
    fail(Fault::kMachine, "cannot lock ", path_.string(), ": ", system_reason(code));
  };
  Descriptor file(open(path_.c_str(), O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0666));
  if (!file) fail_with(errno);
  struct flock whole{.l_type = F_WRLCK, .l_whence = SEEK_SET};
  if (fcntl(file.get(), F_SETLK, &whole) != 0) {
    if (errno != EAGAIN && errno != EACCES) fail_with(errno);
    return false;
  }
  if (!still_has_name(file.get(), path_)) return false;
  descriptor_ = std::move(file);
  return true;
}

}  // namespace filprove::keys
