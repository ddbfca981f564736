// Chains: the lists of points that the MSM's kernels add up, each by one thread.
#pragma once

#include <array>

#include "cuda/arith/point.h"
#include "cuda/kernels/buckets.h"
#include "cuda/kernels/launch.h"

namespace filprove::cuda {

// A reference is the index of a point, under these flags.
inline constexpr uint32_t kNegated = 1U << 31;
inline constexpr uint32_t kMerged = 1U << 30;  // it is one of buffers.merged_points

// Chains are numbered from the longest down and stored as jagged diagonals: the first reference of
// every chain, then the second of every chain that has one, and so on. So neighbouring threads have
// equally much to do, and read neighbouring words.
//
// A bucket's chain starts from the bucket and ends in it. What does not fit in one chain goes into
// pieces: chains of full length that come first, start from the identity and end in a partial sum.
template <class F, class Sum>
struct Chains {
  [[nodiscard]] FILPROVE_HOST_DEVICE const uint32_t* diagonal(uint32_t step) const {
    return references + schedule->diagonal[step];
  }
  [[nodiscard]] FILPROVE_HOST_DEVICE const AffinePoint<F>* place(uint32_t reference) const {
    return ((reference & kMerged) != 0 ? merged : points) + (reference & (kMerged - 1));
  }
  [[nodiscard]] FILPROVE_HOST_DEVICE F x(uint32_t reference) const {
    return load(&place(reference)->x);
  }
  [[nodiscard]] FILPROVE_HOST_DEVICE F y(uint32_t reference) const {
    F value = load(&place(reference)->y);
    if ((reference & kNegated) != 0) value = reflected(value);
    return value;
  }

  [[nodiscard]] FILPROVE_HOST_DEVICE Sum start(uint32_t chain) const {
    return chain < schedule->pieces() ? Sum{} : load(buckets + bucket_of[chain]);
  }
  FILPROVE_HOST_DEVICE void end(uint32_t chain, const Sum& sum) const {
    *(chain < schedule->pieces() ? partials + chain : buckets + bucket_of[chain]) = sum;
  }

  static Chains of(const ChainWork& work) {
    const MsmBuffers& buffers = work.buffers;
    return {buffers.schedule,
            buffers.references,
            buffers.bucket_of,
            as<AffinePoint<F>>(work.points),
            as<AffinePoint<F>>(buffers.merged_points),
            as<Sum>(work.buckets),
            as<Sum>(buffers.partials)};
  }

  Schedule* schedule;
  const uint32_t* references;
  const uint32_t* bucket_of;
  const AffinePoint<F>* points;
  const AffinePoint<F>* merged;
  Sum* buckets;
  Sum* partials;
};

}  // namespace filprove::cuda
