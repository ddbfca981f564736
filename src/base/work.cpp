#include "base/work.h"

#include <nvtx3/nvToolsExt.h>

namespace filprove {

// The names are string literals, so they end in a zero byte.
ProfilerRange::ProfilerRange(Phase phase)
    : id_(nvtxRangeStartA(phase_name(phase).data())) {}  // NOLINT(*-stringview-data-usage)

ProfilerRange::~ProfilerRange() { nvtxRangeEnd(id_); }

}  // namespace filprove
