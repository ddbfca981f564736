// Part of every test that is built with ThreadSanitizer, which cannot see the atomics inside
// libraries that were not built for it: the thread pool's, gRPC's, and the counts by which
// exceptions and their messages are shared.
#include <absl/synchronization/mutex.h>
#include <tbb/global_control.h>
#include <tbb/task_group.h>

#include <new>

extern "C" const char* __tsan_default_suppressions() {
  return "called_from_lib:libtbb.so.12\n"
         "called_from_lib:libtbbmalloc.so.2\n"
         // So a race is missed if one of its sides is called by gRPC.
         "race:grpc_core::\nrace:grpc_event_engine::\nrace:libgrpc\nrace:libgpr\nrace:libabsl\n"
         "race:libprotobuf\nrace:libupb\nrace:libcrypto\nrace:libssl\nrace:libcares\n"
         "race:nvtx\n"
         // It asks whether another thread has closed a descriptor yet.
         "race:socket_inode\n"
         "race:std::runtime_error::~runtime_error\n"
         "race:std::__exception_ptr::exception_ptr::_M_release\n";
}

#ifdef __SANITIZE_THREAD__
// Abseil's header expects this of a library that was built with the sanitizer.
void absl::Mutex::Dtor() {}

// TBB's own allocator hands a task's memory from one thread to another unseen, which looks like a
// race. These take the place of its functions.
namespace tbb::detail::r1 {

constexpr std::align_val_t kTaskAlignment{128};

void* allocate(d1::small_object_pool*& pool, size_t bytes) {
  static struct : d1::small_object_pool {
  } unused;
  pool = &unused;
  return operator new(bytes, kTaskAlignment);
}
void* allocate(d1::small_object_pool*& pool, size_t bytes, const d1::execution_data&) {
  return allocate(pool, bytes);
}
void deallocate(d1::small_object_pool&, void* task, size_t) {
  operator delete(task, kTaskAlignment);
}
void deallocate(d1::small_object_pool& pool, void* task, size_t bytes, const d1::execution_data&) {
  deallocate(pool, task, bytes);
}

}  // namespace tbb::detail::r1
#endif

namespace {

const tbb::global_control kNoPool(tbb::global_control::max_allowed_parallelism, 1);

}  // namespace
