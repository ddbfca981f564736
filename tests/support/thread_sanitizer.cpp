// Part of every test that is built with ThreadSanitizer, which cannot see the atomics inside
// libraries that were not built for it: the thread pool's, gRPC's, and the counts by which
// exceptions and their messages are shared.
#include <absl/synchronization/mutex.h>
#include <tbb/global_control.h>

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
#endif

namespace {

const tbb::global_control kNoPool(tbb::global_control::max_allowed_parallelism, 1);

}  // namespace
