// Linked into filprove_emulated, for the status page's tests. Another program holds a quarter of
// the second card, and SIGUSR1 breaks the first.
#include <csignal>

#include "cuda/emulated_runtime.h"

namespace filprove::cuda {
namespace {

[[maybe_unused]] const auto kUsualHandler = [] {
  emulated_host().cards[1].foreign_bytes = EmulatedCard::kBytes / 4;
  return std::signal(SIGUSR1, [](int /*signal*/) { emulated_host().cards[0].is_broken = true; });
}();

}  // namespace
}  // namespace filprove::cuda
