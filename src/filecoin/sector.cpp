#include "filecoin/sector.h"

#include "base/error.h"

namespace filprove::filecoin {

const SectorSize& SectorSize::of_bytes(uint64_t bytes) {
  for (const SectorSize& size : kSectorSizes) {
    if (size.bytes == bytes) return size;
  }
  fail(Fault::kUsage, "there are no sectors of ", bytes,
       " bytes; the sizes are 2KiB, 8MiB, 512MiB, 32GiB and 64GiB");
}

const SectorSize& SectorSize::of_proof_type(uint64_t type) {
  return kSectorSizes[type % kSectorSizes.size()];
}

void SectorSize::confirm(uint64_t stated) const {
  if (stated == 0 || stated == bytes) return;
  fail(Fault::kInput, "the sector size is given as ", stated, " bytes, but the proof type is for ",
       name, " sectors");
}

}  // namespace filprove::filecoin
