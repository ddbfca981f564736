// The last check of a job: random paths, read back from its files and hashed on the CPU.
#pragma once

#include "sectors/encoding.h"

namespace filprove::sectors {

// Takes one leaf from every `stride` nodes, and follows it from the job's inputs to the root of
// each tree. Returns those roots, but for comm_d.
Roots spot_check(const Job& job, const Encoding& encoding, uint64_t stride, Work& work);

}  // namespace filprove::sectors
