// A mutex that Clang's thread-safety analysis understands. `./run lint` runs that analysis.
//
// Abseil's would do, but ThreadSanitizer cannot see into its prebuilt library.
#pragma once

#include <mutex>

#if defined(__clang__)
#define FILPROVE_LOCKING(...) __attribute__((__VA_ARGS__))
#else
#define FILPROVE_LOCKING(...)
#endif
#define GUARDED_BY(mutex) FILPROVE_LOCKING(guarded_by(mutex))
#define REQUIRES(mutex) FILPROVE_LOCKING(requires_capability(mutex))

namespace filprove {

// Wait on it with std::condition_variable_any.
class FILPROVE_LOCKING(capability("mutex")) Mutex {
 public:
  void lock() FILPROVE_LOCKING(acquire_capability()) { mutex_.lock(); }
  void unlock() FILPROVE_LOCKING(release_capability()) { mutex_.unlock(); }

 private:
  std::mutex mutex_;
};

class FILPROVE_LOCKING(scoped_lockable) Lock {
 public:
  explicit Lock(Mutex& mutex) FILPROVE_LOCKING(acquire_capability(mutex)) : mutex_(mutex) {
    mutex_.lock();
  }
  Lock(const Lock&) = delete;
  Lock& operator=(const Lock&) = delete;
  ~Lock() FILPROVE_LOCKING(release_capability()) { mutex_.unlock(); }

 private:
  Mutex& mutex_;
};

}  // namespace filprove
