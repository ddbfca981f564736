#include "cuda/plan/circuit_plan.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

#include "base/bytes.h"
#include "cuda/plan/msm_plan.h"
#include "groth16/backend.h"

namespace filprove::cuda {
namespace {

using groth16::Tuning;

constexpr uint64_t kPointBytes = G1Affine::kBytes;
constexpr double kNever = std::numeric_limits<double>::infinity();

// The quotients over which a pass over the bits is spread: PoRep has 10, and SnapDeals 16.
constexpr double kQuotientsInAProof = 10;
// The rows and transforms of a quotient take about this share of the time of its sum over H.
constexpr double kTransformShare = 0.3;
// A step pauses about this often for the ring, and takes at least one chunk each time.
constexpr double kChunksInAStep = 14;
// What a chunk of the pass over the bits costs beyond its points, by the MSM's model for an H100.
constexpr double kChunkSeconds = 3e-4;
// Even a hidden copy is charged this share of its time: the link and the host's memory also serve
// other cards and programs, and are often slower than when they were measured.
constexpr double kHiddenCopyShare = 0.25;

uint64_t less(uint64_t a, uint64_t b) { return a - std::min(a, b); }

// `first`, and then steps of about a half more, up to `last`.
std::vector<uint64_t> ladder(uint64_t first, uint64_t last) {
  std::vector<uint64_t> sizes;
  for (uint64_t size = first; size <= last; size *= 2) {
    sizes.push_back(size);
    if (size + (size / 2) <= last) sizes.push_back(size + (size / 2));
  }
  return sizes;
}

uint64_t smallest_chunk(const CircuitSize& size) {
  return kPointBytes * std::max<uint64_t>(size.domain / 128, 1 << 12);
}

// The buckets of the bits, and a slice of the witnesses of several jobs.
uint64_t bits_bytes(const CircuitSize& size) {
  return size.is_mostly_bits ? (64 * kMiB) + size.aux : kMiB;
}

// Of a step, from the time that each of its parts would take alone.
double step_seconds(const Placement& key, const MemoryPlan& memory, const StepPlan& plan) {
  const uint64_t resident = std::min(key.h_bytes, memory.resident_bytes);
  const uint64_t tail = key.h_bytes - resident;
  const bool beside = plan.bits_bytes > 0;
  const uint64_t side = plan.bits_bytes + (beside || tail > 0 ? 2 * plan.chunk_bytes : 0);
  if (beside && memory.scratch_bytes < scratch_sizes(key.circuit).least + side) return kNever;
  const uint64_t budget = less(memory.scratch_bytes, (sizeof(Fr) * key.circuit.domain) + side);

  // Of adding this much of H in runs of that length.
  const auto sum_seconds = [&](uint64_t bytes, uint64_t run_bytes) {
    if (bytes == 0) return 0.0;
    const MsmShape shape{.points = static_cast<uint32_t>(key.h_bytes / kPointBytes),
                         .longest_run = static_cast<uint32_t>(
                             std::max<uint64_t>(std::min(bytes, run_bytes) / kPointBytes, 1)),
                         .window_bits = key.tuning.window_h};
    return msm_seconds(shape, budget, key.traits, key.tuning) * static_cast<double>(bytes) /
           static_cast<double>(key.h_bytes);
  };
  const auto copy_seconds = [&](double bytes) { return bytes / key.link_rate; };
  const double head_sum = sum_seconds(resident, resident);
  const double tail_sum = sum_seconds(tail, plan.chunk_bytes);
  const double transforms = kTransformShare * (head_sum + tail_sum);

  const uint64_t streamed = less(key.pass_bytes, memory.resident_bytes - resident);
  const double slice =
      key.circuit.is_mostly_bits ? static_cast<double>(streamed) / kQuotientsInAProof : 0;
  const double hidden =
      beside ? std::min(slice, kChunksInAStep * static_cast<double>(plan.chunk_bytes)) : 0;
  const auto late = static_cast<double>(less(tail, beside ? 2 * plan.chunk_bytes : 0));
  const double chunks = slice > 0 ? slice / static_cast<double>(plan.chunk_bytes) : 0;
  return std::max(transforms + head_sum + (chunks * kChunkSeconds), copy_seconds(hidden)) +
         copy_seconds(slice - hidden) + std::max(tail_sum, copy_seconds(late)) +
         (kHiddenCopyShare * copy_seconds(static_cast<double>(tail) + slice));
}

}  // namespace

CircuitSize CircuitSize::of(const r1cs::Circuit& circuit) {
  return {circuit.domain(), circuit.inputs, circuit.aux, circuit.is_field.count(),
          groth16::is_mostly_bits(circuit)};
}

ScratchSizes scratch_sizes(const CircuitSize& size) {
  const uint64_t bits = size.aux / 8;
  const uint64_t fields = sizeof(Fr) * size.fields;
  // Enough for a sum in small passes and narrow windows.
  const uint64_t smallest_sum = std::clamp(2 * size.domain, 16 * kMiB, 256 * kMiB);

  // Two vectors, and the witness or a slab of it. The H sum then takes the place of one vector.
  const uint64_t slab = size.is_mostly_bits ? fields : std::min(fields, 256 * kMiB);
  const uint64_t vector = sizeof(Fr) * size.domain;
  const uint64_t quotient =
      vector + std::max(smallest_sum, vector + (sizeof(Fr) * size.inputs) + bits + slab);
  // The witnesses of a pass. Its ring and its scalars take half of the rest.
  const uint64_t witnesses = size.is_mostly_bits ? std::max(groth16::Order::kMaxScalars * fields,
                                                            groth16::Order::kMaxBits * bits)
                                                 : bits + fields;

  const uint64_t least = std::max(quotient, witnesses + (2 * smallest_sum)) + kMiB;
  // Two vectors beside a whole PoSt witness, with some to spare. A small domain's MSM has more
  // windows, so it needs more for each point.
  return {least, std::max({least, 112 * size.domain,
                           std::clamp(176 * size.domain, 256 * kMiB, 4096 * kMiB)})};
}

uint64_t chunk_bytes(uint64_t streamed_bytes, uint64_t arena_bytes, const Tuning& tuning) {
  // Nothing hides the first chunk's copy, so a chunk is never a large share of what streams.
  const uint64_t wanted = tuning.chunk_points != Tuning::kAuto
                              ? kPointBytes * tuning.chunk_points
                              : std::clamp(streamed_bytes / 6, 64 * kMiB, kPointBytes << 24);
  return std::min({wanted, streamed_bytes, arena_bytes / 8});
}

StepPlan plan_step(const Placement& key, const MemoryPlan& memory) {
  if (memory.resident_bytes >= key.h_bytes + key.pass_bytes) {
    return {.seconds = step_seconds(key, memory, {})};
  }
  const uint64_t free_bytes = less(memory.scratch_bytes, sizeof(Fr) * key.circuit.domain);
  const uint64_t unit = smallest_chunk(key.circuit);
  const std::vector<uint64_t> chunks =
      key.tuning.chunk_points == Tuning::kAuto
          ? ladder(unit, 16 * unit)
          : std::vector{chunk_bytes(key.key_bytes(), free_bytes, key.tuning)};

  StepPlan best{std::min(chunks.front(), free_bytes / 8), 0, kNever};
  for (const uint64_t chunk : chunks) {
    for (const uint64_t for_bits : {bits_bytes(key.circuit), uint64_t{0}}) {
      StepPlan plan{chunk, for_bits};
      plan.seconds = step_seconds(key, memory, plan);
      if (plan.seconds < best.seconds) best = plan;
    }
  }
  return best;
}

MemoryPlan plan_memory(const Placement& key, uint64_t available, uint64_t least_scratch) {
  const int64_t percent = key.tuning.resident_percent;
  const uint64_t most_resident = percent == Tuning::kAuto || percent == 100
                                     ? key.key_bytes()
                                     : (key.h_bytes + key.pass_bytes) * percent / 100;
  const ScratchSizes sizes = scratch_sizes(key.circuit);
  const uint64_t least = std::max(sizes.least, least_scratch);
  const uint64_t most = std::max(least, std::min(sizes.ideal, available));
  const auto with_scratch = [&](uint64_t bytes) {
    return MemoryPlan{bytes, std::min(most_resident, less(available, bytes))};
  };
  // Without a pass over the bits a proof reads each point once, and its sums gain more from
  // scratch.
  if (!key.circuit.is_mostly_bits || most + most_resident <= available) return with_scratch(most);

  std::vector<uint64_t> choices = {least, most};
  for (const uint64_t extra : ladder(std::max(key.circuit.domain, kMiB), most - least)) {
    choices.push_back(least + extra);
  }
  // Those that just hold a ring beside the vectors, and those that leave just enough for the
  // points.
  const uint64_t unit = smallest_chunk(key.circuit);
  for (const uint64_t chunk : ladder(unit, 16 * unit)) {
    choices.push_back(sizes.least + bits_bytes(key.circuit) + (2 * chunk));
  }
  for (const uint64_t points : {key.h_bytes, most_resident})
    choices.push_back(less(available, points));

  // H before scratch: if nearly all of it can stay beside a small ring, it does, whatever a fast
  // link would allow. Each byte of it that streams does so once for every partition.
  const uint64_t nearly_all_h = key.h_bytes - (key.h_bytes / 10);
  const uint64_t small_side = bits_bytes(key.circuit) + (2 * smallest_chunk(key.circuit));
  const uint64_t cap =
      less(available, nearly_all_h) >= least + small_side ? available - nearly_all_h : most;

  MemoryPlan best = with_scratch(std::min(most, cap));
  double best_seconds = kNever;
  for (const uint64_t choice : choices) {
    if (choice < least || choice > std::min(most, cap)) continue;
    const double seconds = plan_step(key, with_scratch(choice)).seconds;
    if (seconds >= best_seconds) continue;
    best = with_scratch(choice);
    best_seconds = seconds;
  }
  return best;
}

}  // namespace filprove::cuda
