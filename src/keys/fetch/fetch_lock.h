// The lock that Curio and Lotus hold while they fetch keys: a POSIX write lock on all of the empty
// file fetch.lock in the key folder. Its holder removes the file before letting go.
#pragma once

#include <filesystem>

#include "base/descriptor.h"
#include "base/work.h"

namespace filprove::keys {

class FetchLock {
 public:
  // Waits for as long as another process has the lock. Throws kMachine.
  FetchLock(const std::filesystem::path& folder, Work& work);
  FetchLock(const FetchLock&) = delete;
  FetchLock& operator=(const FetchLock&) = delete;
  ~FetchLock();

 private:
  bool try_lock();

  std::filesystem::path path_;
  Descriptor descriptor_;
};

}  // namespace filprove::keys
