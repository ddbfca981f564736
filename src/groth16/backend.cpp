#include "groth16/backend.h"

#include <thread>

namespace filprove::groth16 {

void LoadedKey::warm(uint64_t host_bytes, Work& work) {
  fill_device(work);
  fill_host(host_bytes, work);
  while (is_loading()) {
    work.checkpoint();
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
  // Checks the points that came in the background.
  fill_device(work);
}

}  // namespace filprove::groth16
