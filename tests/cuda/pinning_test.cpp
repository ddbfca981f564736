#include <gtest/gtest.h>
#include <sys/mman.h>

#include "cuda/device/device.h"
#include "cuda/emulated_runtime.h"

namespace filprove::cuda {
namespace {

TEST(HostBuffer, PagesThatABrokenCardKeepsAreNeverUnmapped) {
  constexpr size_t kBytes = 1 << 16;
  for (const bool is_broken : {false, true}) {
    auto buffer = std::make_unique<HostBuffer>(kBytes);
    buffer->pin(1);
    void* const pages = buffer->bytes().data();
    emulated_host().cards[1].keeps_pinned_pages = is_broken;
    buffer.reset();
    emulated_host().cards[1].keeps_pinned_pages = false;
    EXPECT_EQ(msync(pages, kBytes, MS_ASYNC) == 0, is_broken);
  }
}

}  // namespace
}  // namespace filprove::cuda
