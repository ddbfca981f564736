#include "cuda/plan/circuit_plan.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <tuple>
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
constexpr double kTransformShareInOneVector = 0.32;
// A step pauses about this often for the ring, and takes at least one chunk each time.
constexpr double kChunksInAStep = 14;
// What a chunk of the pass over the bits costs beyond its points, by the MSM's model for an H100.
constexpr double kChunkSeconds = 3e-4;
// Even a hidden copy is charged this share of its time: the link and the host's memory also serve
// other cards and programs, and are often slower than when they were measured.
constexpr double kHiddenCopyShare = 0.5;
// Likewise no link counts as faster than PCIe 4.0 x16.
constexpr double kMostLinkRate = 24e9;
// For each element of the domain: a point of H, two vectors, and a little for the ring and tables.
constexpr uint64_t kSealingBytes = kPointBytes + (2 * sizeof(Fr)) + 8;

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

uint64_t least_scratch_bytes(const Placement& key) {
  const ScratchSizes sizes = scratch_sizes(key.circuit);
  return key.tuning.vectors == 2 ? sizes.two_vectors : sizes.least;
}

// Beside its first vector, a quotient has at least this much on the device for what waits.
uint64_t least_stash_bytes(const CircuitSize& size) { return sizeof(Fr) * size.domain / 2; }

// What a quotient in this much memory sends to the host and back.
uint64_t spilled_bytes(const Placement& key, uint64_t bytes) {
  const ScratchSizes sizes = scratch_sizes(key.circuit);
  if (bytes >= sizes.two_vectors) return 0;
  const uint64_t room = least_stash_bytes(key.circuit) + less(bytes, sizes.least);
  if (!key.derived) return 2 * less(sizeof(Fr) * key.circuit.domain, room);
  const uint64_t rows = key.h_bytes / kPointBytes;
  return less(sizeof(Fr) * (key.circuit.is_mostly_bits ? rows / 2 : rows), room);
}

// In a pair, each point of H comes with a scalar.
uint64_t with_scalars(const Placement& key, uint64_t bytes) {
  return bytes + (key.pairs ? (bytes * sizeof(Fr) / kPointBytes) + (4 * kKiB) : 0);
}

uint64_t ring_bytes(const Placement& key, uint64_t chunk_bytes) {
  return 2 * with_scalars(key, chunk_bytes);
}

// Fills in the time of a step, from that which each of its parts would take alone.
StepPlan timed(const Placement& key, const MemoryPlan& memory, StepPlan plan) {
  const uint64_t resident = std::min(key.h_bytes, memory.resident_bytes);
  const uint64_t tail = key.h_bytes - resident;
  const bool beside = plan.bits_bytes > 0;
  const uint64_t side =
      plan.bits_bytes + (beside || tail > 0 ? ring_bytes(key, plan.chunk_bytes) : 0);
  const uint64_t for_quotient = less(memory.scratch_bytes, beside ? side : 0);
  plan.seconds = kNever;
  if (beside && for_quotient < least_scratch_bytes(key)) return plan;
  const uint64_t budget = less(memory.scratch_bytes, (sizeof(Fr) * key.circuit.domain) + side);

  const uint32_t together = key.pairs ? 2 : 1;
  const uint64_t tail_copied = with_scalars(key, tail) / together;

  // This much of H, in runs of that length.
  const auto shape = [&](uint64_t bytes, uint64_t run_bytes) {
    return MsmShape{.points = static_cast<uint32_t>(bytes / kPointBytes),
                    .longest_run = static_cast<uint32_t>(
                        std::max<uint64_t>(std::min(bytes, run_bytes) / kPointBytes, 1)),
                    .window_bits = key.tuning.window_h,
                    .share = h_share(key.circuit, key.derived)};
  };
  const auto sum_seconds = [&](uint64_t bytes, uint64_t of_bytes, uint64_t run_bytes) {
    if (bytes == 0) return 0.0;
    return msm_seconds(shape(of_bytes, run_bytes), budget / together, key.traits, key.tuning) *
           static_cast<double>(bytes) / static_cast<double>(of_bytes);
  };
  const auto copy_seconds = [&](double bytes) {
    return bytes / std::min(key.link_rate, kMostLinkRate);
  };
  const uint64_t chunk = std::min(tail, plan.chunk_bytes);
  double head_sum =
      resident < kPointBytes
          ? 0
          : plan_bands(shape(resident, resident), budget, key.traits, key.tuning).seconds;
  double tail_sum = sum_seconds(tail, tail, chunk);
  if (resident > 0 && tail > 0 && key.tuning.bands <= 1 && !key.pairs) {
    const double shared_head = sum_seconds(resident, key.h_bytes, resident);
    const double shared_tail = sum_seconds(tail, key.h_bytes, chunk);
    plan.in_bands = head_sum + tail_sum < shared_head + shared_tail;
    if (!plan.in_bands) std::tie(head_sum, tail_sum) = std::pair(shared_head, shared_tail);
  }
  const bool has_two_vectors = for_quotient >= scratch_sizes(key.circuit).two_vectors;
  const double transforms =
      ((has_two_vectors ? kTransformShare : kTransformShareInOneVector) * (head_sum + tail_sum)) +
      copy_seconds(2.0 * static_cast<double>(spilled_bytes(key, for_quotient)));

  const uint64_t streamed = less(key.pass_bytes, memory.resident_bytes - resident);
  const double slice =
      key.circuit.is_mostly_bits ? static_cast<double>(streamed) / kQuotientsInAProof : 0;
  const double hidden =
      beside ? std::min(slice, kChunksInAStep * static_cast<double>(plan.chunk_bytes)) : 0;
  const auto late =
      static_cast<double>(less(tail_copied, beside ? 2 * plan.chunk_bytes / together : 0));
  // The next quotient waits until the scalars of the first have left the card.
  const double saving = copy_seconds(static_cast<double>(with_scalars(key, tail) - tail));
  const double chunks = slice > 0 ? slice / static_cast<double>(plan.chunk_bytes) : 0;
  plan.seconds = std::max(transforms + head_sum + (chunks * kChunkSeconds),
                          copy_seconds(hidden + static_cast<double>(tail_copied) - late)) +
                 copy_seconds(slice - hidden) + (std::max(0.0, saving - head_sum) / 2) +
                 std::max(tail_sum, copy_seconds(late)) +
                 (kHiddenCopyShare * copy_seconds(static_cast<double>(tail_copied) + slice));
  return plan;
}

}  // namespace

CircuitSize CircuitSize::of(const r1cs::Circuit& circuit) {
  return {circuit.domain(), circuit.inputs, circuit.aux, circuit.is_field.count(),
          groth16::is_mostly_bits(circuit)};
}

uint64_t least_witness_bytes(const CircuitSize& size) {
  const uint64_t fields = sizeof(Fr) * size.fields;
  return (sizeof(Fr) * size.inputs) + (size.aux / 8) + (8 * Arena::kAlignment) +
         (size.is_mostly_bits ? fields : std::min(fields, 256 * kMiB));
}

uint64_t most_spilled_bytes(const CircuitSize& size) {
  return (sizeof(Fr) * size.domain) - least_stash_bytes(size);
}

// Counted in SHA-256's rows: see groth16/derived_key.h.
double h_share(const CircuitSize& size, bool derived) {
  return derived && size.is_mostly_bits ? 0.7 : 1;
}

ScratchSizes scratch_sizes(const CircuitSize& size) {
  const uint64_t bits = size.aux / 8;
  const uint64_t fields = sizeof(Fr) * size.fields;
  // Enough for a sum in small passes and narrow windows.
  const uint64_t smallest_sum = std::clamp(2 * size.domain, 16 * kMiB, 256 * kMiB);

  // The witnesses of a pass. Its ring and its scalars take half of the rest.
  const uint64_t witnesses = size.is_mostly_bits ? std::max(groth16::Order::kMaxScalars * fields,
                                                            groth16::Order::kMaxBits * bits)
                                                 : bits + fields;

  // A vector, the witness and what waits. The H sum then takes the place of the last two.
  const uint64_t vector = sizeof(Fr) * size.domain;
  const auto with = [&](uint64_t waiting) {
    const uint64_t quotient = vector + std::max(smallest_sum, waiting + least_witness_bytes(size));
    return std::max(quotient, witnesses + (2 * smallest_sum)) + kMiB;
  };
  const uint64_t bitmap_of_rows = size.domain / 4;
  // A byte for each row, on either side: see kernels/rows.h.
  const uint64_t codes = size.is_mostly_bits ? size.domain : 0;
  // The ideal holds two vectors beside a whole PoSt witness, or eleven windows of a sealing H in
  // one pass. A small domain's MSM has more windows, so it needs more for each point.
  const uint64_t two_vectors = with(vector + (2 * codes));
  const uint64_t ideal = std::max({two_vectors, (size.is_mostly_bits ? 208 : 112) * size.domain,
                                   std::clamp(176 * size.domain, 256 * kMiB, 4096 * kMiB)});
  // See prove/resident_witnesses.h.
  const uint64_t resident =
      size.is_mostly_bits ? groth16::Order::kMaxScalars * least_witness_bytes(size) : 0;
  return {with(least_stash_bytes(size) + bitmap_of_rows + codes), two_vectors, ideal + resident};
}

uint64_t chunk_bytes(uint64_t streamed_bytes, uint64_t arena_bytes, const Tuning& tuning) {
  // Nothing hides the first chunk's copy, so a chunk is never a large share of what streams.
  const uint64_t wanted = tuning.chunk_points != Tuning::kAuto
                              ? kPointBytes * tuning.chunk_points
                              : std::clamp(streamed_bytes / 6, 64 * kMiB, kPointBytes << 24);
  return std::min({wanted, streamed_bytes, arena_bytes / 8});
}

StepPlan plan_step(const Placement& key, const MemoryPlan& memory) {
  if (memory.resident_bytes >= key.h_bytes + key.pass_bytes) return timed(key, memory, {});
  const uint64_t free_bytes = less(memory.scratch_bytes, sizeof(Fr) * key.circuit.domain);
  const uint64_t unit = smallest_chunk(key.circuit);
  const std::vector<uint64_t> chunks =
      key.tuning.chunk_points == Tuning::kAuto
          ? ladder(unit, 16 * unit)
          : std::vector{chunk_bytes(key.key_bytes(), free_bytes, key.tuning)};

  StepPlan best{std::min(chunks.front(), free_bytes / 8), 0, kNever};
  for (const uint64_t chunk : chunks) {
    for (const uint64_t for_bits : {bits_bytes(key.circuit), uint64_t{0}}) {
      const StepPlan plan = timed(key, memory, {chunk, for_bits});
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
  const uint64_t least = std::max(least_scratch_bytes(key), least_scratch);
  const uint64_t most = std::max(least, std::min(sizes.ideal, available));
  const auto with_scratch = [&](uint64_t bytes) {
    return MemoryPlan{bytes, std::min(most_resident, less(available, bytes))};
  };
  // Without a pass over the bits a proof reads each point once, and its sums gain more from
  // scratch. Its points stay behind after it, so they leave room for what a sealing key of the same
  // domain reads in every partition.
  if (!key.circuit.is_mostly_bits) {
    const uint64_t for_sealing = percent == Tuning::kAuto ? kSealingBytes * key.circuit.domain : 0;
    return {most, std::min(most_resident, less(available, std::max(most, for_sealing)))};
  }
  if (most + most_resident <= available) return with_scratch(most);

  std::vector<uint64_t> choices = {least, most};
  for (const uint64_t extra : ladder(std::max(key.circuit.domain, kMiB), most - least)) {
    choices.push_back(least + extra);
  }
  // Those that just hold a ring beside the vectors, and those that leave just enough for the
  // points.
  const uint64_t unit = smallest_chunk(key.circuit);
  for (const uint64_t chunk : ladder(unit, 16 * unit)) {
    for (const uint64_t quotient : {sizes.least, sizes.two_vectors}) {
      choices.push_back(quotient + bits_bytes(key.circuit) + ring_bytes(key, chunk));
    }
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

// A pair saves a third of the copies of what streams, but its sums have half the memory each.
bool should_pair(Placement key, uint64_t available) {
  if (!key.circuit.is_mostly_bits) return false;
  if (key.tuning.quotients != Tuning::kAuto) return key.tuning.quotients == 2;
  if (available >= scratch_sizes(key.circuit).least + (key.h_bytes * 3 / 4)) return false;
  const auto seconds = [&](bool pairs) {
    key.pairs = pairs;
    return plan_step(key, plan_memory(key, available, 0)).seconds;
  };
  return seconds(true) < seconds(false);
}

}  // namespace filprove::cuda
