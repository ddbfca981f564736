// ThreadSanitizer cannot see the atomics inside libraries that were not built for it: the thread
// pool's locks and allocator, and the counts by which exceptions and their messages are shared.

extern "C" const char* __tsan_default_suppressions() {
  return "called_from_lib:libtbb.so.12\n"
         "called_from_lib:libtbbmalloc.so.2\n"
         "race:std::runtime_error::~runtime_error\n"
         "race:std::__exception_ptr::exception_ptr::_M_release\n";
}
