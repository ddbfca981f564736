// L'_v = L_v + the sum over rows i of B[i, v] U_i + C[i, v] Q_i and their like, in two passes.
//
// A piece of either takes the rows of some instances. The first pass sums what those rows give to
// the variables that the instances borrow. The second sums what they give to the instances' own
// variables, and adds L and the results of the first.
#pragma once

#include "groth16/derivation/pass.h"

namespace filprove::groth16::derivation {

struct ColumnSpec {
  struct Weights {
    r1cs::Side side;
    Run points;
  };

  std::vector<Weights> by_row;
  Run l;
  Run to;        // for aux variables, then inputs
  Run borrowed;  // only its start: the pass works out how long it is
};

struct ColumnPasses {
  std::unique_ptr<Pass> borrowed;
  std::unique_ptr<Pass> own;
};

// A piece has about `piece_points` points, but at least one instance. The circuit must outlive the
// passes.
ColumnPasses column_passes(const r1cs::Circuit& circuit, const ColumnSpec& spec,
                           uint32_t piece_points);

}  // namespace filprove::groth16::derivation
