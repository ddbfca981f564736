// The steps of a groth16::PointProgram. All pointers are device memory.
#pragma once

#include "cuda/device/runtime.h"
#include "groth16/point_program.h"
#include "math/curve.h"

namespace filprove::cuda {

// Of a step's tasks, or of the points that they stand for.
struct IndexRange {
  uint32_t first = 0;
  uint32_t count = 0;
};

void enqueue_to_jacobian(Stream& stream, const G1Affine* from, uint32_t count, G1* to);
// As key files hold them.
void enqueue_to_encoded(Stream& stream, const G1* from, uint32_t count, G1Affine* to);

void enqueue_butterflies(Stream& stream, const groth16::Butterflies& step, G1* points);

// For these two, the range counts points: `width` for each task.
void enqueue_quarter_turns(Stream& stream, const uint32_t* firsts, uint32_t width, const Fr& root,
                           IndexRange range, G1* points);
// `tables` has kProductTableBytes for each point of the range.
void enqueue_products(Stream& stream, const groth16::Products::Task* tasks, uint32_t width,
                      IndexRange range, std::byte* tables, G1* points);
inline constexpr size_t kProductTableBytes = 2256;
// Blocks of those two on a multiprocessor. In derive_bench on an H100, a product takes 53.3 ns with
// three, 54.6 with two and 53.8 with four.
inline constexpr int kProductBlocks = 3;

void enqueue_doublings(Stream& stream, const groth16::Doublings::Task* tasks, uint32_t count,
                       G1* points);
void enqueue_sums(Stream& stream, const groth16::Additions::Task* tasks, uint32_t count,
                  const uint32_t* terms, G1* points);

}  // namespace filprove::cuda
