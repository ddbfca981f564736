#include <tbb/global_control.h>

#include <cstdlib>

#include "base/file.h"
#include "target.h"

// Writes the seeds into the folder that FILPROVE_FUZZ_CORPUS names.
extern "C" int LLVMFuzzerInitialize(int* /*argc*/, char*** /*argv*/) {
  // Coverage is repeatable only on one thread.
  static const tbb::global_control one_thread(tbb::global_control::max_allowed_parallelism, 1);
  if (const char* corpus = std::getenv("FILPROVE_FUZZ_CORPUS")) {
    int number = 0;
    for (const std::string& seed : filprove::fuzz::seeds()) {
      filprove::write_file(filprove::concat(corpus, "/seed-", number++), seed);
    }
  }
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  filprove::fuzz::try_input({reinterpret_cast<const char*>(data), size});
  return 0;
}
