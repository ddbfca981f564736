// Builds a sector's trees: reads each input once, and overlaps reading, hashing and writing.
#pragma once

#include "sectors/job.h"
#include "sectors/pieces.h"

namespace filprove::sectors {

struct Batching {
  // Nodes that are read together: a power of two, and at least 64.
  uint64_t nodes = 1 << 20;
  // Each batch under way has a thread and buffers of its own.
  size_t under_way = 6;
};

// The most host memory that build() takes.
uint64_t host_bytes(const Job& job, const Batching& batching = {});

// Throws kInput, naming the file, if an input is not as long as it must be, or is also the output.
void check_files(const Job& job);

// When it returns, the outputs are on the disk and have been checked. No output is ever an input,
// so a job that was stopped can simply run again.
Roots build(const Job& job, const RunPiece& run_piece, Work& work, const Batching& batching = {});

}  // namespace filprove::sectors
