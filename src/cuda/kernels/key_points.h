// Kernels that make the points of keys. All pointers are device memory.
#pragma once

#include "cuda/kernels/views.h"
#include "cuda/runtime.h"
#include "math/curve.h"
#include "math/digits.h"

namespace filprove::cuda {

// out[i] = scalars[i] times the base of a FixedBase table, as key files hold it.
template <class Group>
void enqueue_multiples(Stream& stream, const Affine<Group>* table, const Windows& windows,
                       const Fr* scalars, uint32_t count, Affine<Group>* out);

// Points from Montgomery form to the bytes of a key file, in place.
void enqueue_encode(Stream& stream, G1Affine* points, uint32_t count);

struct IndexRange {
  uint32_t first = 0;
  uint32_t count = 0;
};

// out[reverse(j)] = (constant + slope * j) * run[j - range.first], for j in the range. Without a
// run, it multiplies out[reverse(j)] itself.
void enqueue_weighted_reversal(Stream& stream, const G1Affine* run, IndexRange range,
                               const Fr& constant, const Fr& slope, unsigned log_size,
                               G1Affine* out);

// Makes the identity of each point that is not a member.
void enqueue_keep_members(Stream& stream, const r1cs::BitmapWord* members, G1Affine* points,
                          uint32_t count);

// One level of a transform. Level 0 comes first from reversed order, and last into it.
struct PointLevel {
  unsigned log_size = 0;
  unsigned level = 0;
  bool to_reversed = false;
};
void enqueue_point_butterflies(Stream& stream, G1Affine* points, const Fr& root, PointLevel level,
                               IndexRange butterflies);

// A template's matrix by columns: a term's `local` is its row.
struct ColumnsView {
  uint32_t borrowed = 0;
  const Fr* coefficients = nullptr;
  const uint32_t* starts = nullptr;
  const r1cs::Term* terms = nullptr;
};

struct ColumnSums {
  const ColumnsView* templates = nullptr;
  const r1cs::Instance* instances = nullptr;
  uint32_t instance_count = 0;
  const G1Affine* by_row = nullptr;
  bool of_wires = false;  // the range counts Circuit::wires instead of aux variables
};

// Adds to run[i - range.first] the sum of coefficient * by_row[row] down column i of its instance.
void enqueue_column_sums(Stream& stream, const ColumnSums& sums, IndexRange range, G1Affine* run);

}  // namespace filprove::cuda
