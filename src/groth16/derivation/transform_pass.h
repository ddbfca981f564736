// An NTT over points, out_i = scale * sum of root^(ij) in_j, in two passes (Bailey's four steps).
//
// Each pass sees its array as a matrix, stored by rows, and a piece takes a few of its columns. The
// first transforms each column, multiplies the point in row i and column j by scale * root^(ij),
// and writes the transpose. The second transforms each column of that, which leaves natural order.
#pragma once

#include <optional>

#include "groth16/derivation/pass.h"
#include "groth16/row_offsets.h"

namespace filprove::groth16::derivation {

// A pass does those of the following that are set, in this order.
struct TransformSpec {
  struct Start {
    Fr root;
    Fr scale;
  };

  struct Factors {
    const RowOffsets* offsets = nullptr;
    r1cs::Side side = r1cs::kA;
  };

  Run from;  // points missing at its end count as the identity
  Run to;
  unsigned log_height = 0;
  Factors times;               // multiply each point by its row's offset
  std::optional<Fr> finish;    // the second pass of the transform with this root
  bool weigh = false;          // multiply each point by its index
  std::optional<Start> start;  // the first pass of a transform
};

// `piece_points` is a power of two, from the height up to the size of the array.
std::unique_ptr<Pass> transform_pass(const TransformSpec& spec, uint32_t piece_points);

}  // namespace filprove::groth16::derivation
