// Puts a vector aside while another takes its place, and joins the two afterwards. Values are in
// Montgomery form, and there are `count` rows.
#pragma once

#include "cuda/device/runtime.h"
#include "cuda/kernels/views.h"

namespace filprove::cuda {

void enqueue_stash(Stream& stream, const Fr* values, uint32_t count, const StashView& stash);

// These two are for a stash that keeps every row.

// values[i] = stash[i] * values[i]
void enqueue_stash_times(Stream& stream, const StashView& stash, Fr* values, uint32_t count);
// values[i] = stash[i] - values[i]
void enqueue_stash_minus(Stream& stream, const StashView& stash, Fr* values, uint32_t count);

}  // namespace filprove::cuda
