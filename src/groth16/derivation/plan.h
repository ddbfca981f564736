// The passes that derive a key. With sums over j below n - 1, and w of order n:
//
//   H'_i = sum of w^(-ij) H_j / n^2
//   U_i  = sum of j w^(-ij) (sum over rows k of w^(jk) a0_k H'_k) / n
//   V_i  = the same with b0, which is zero in version 1
//   Q_i  = -sum of j w^(-ij) H_j / n^2
//   L'_v = L_v + sum over rows i of B[i, v] U_i + A[i, v] V_i + C[i, v] Q_i
//
// That is four NTTs over points, or six with V. They take turns in the place of L' and in two or
// three more arrays of n points, which follow the derived key in its unfinished file.
//
// A checkpoint names pieces by their numbers: change its version with any change to what they
// write.
#pragma once

#include "groth16/derivation/pass.h"
#include "groth16/row_offsets.h"

namespace filprove::groth16::derivation {

class Plan {
 public:
  struct Node {
    std::unique_ptr<Pass> pass;
    // The nodes whose results it reads. Making one never overwrites those before it in this list.
    std::vector<size_t> inputs;
    uint32_t first_piece = 0;  // among the pieces of all nodes
  };

  Plan(const ProvingKey& plain, uint32_t version);
  Plan(const Plan&) = delete;
  Plan& operator=(const Plan&) = delete;

  [[nodiscard]] uint32_t version() const { return version_; }
  [[nodiscard]] const std::vector<Node>& nodes() const { return nodes_; }
  // The nodes that make H' and L'.
  [[nodiscard]] const std::array<size_t, 2>& goals() const { return goals_; }
  [[nodiscard]] uint32_t pieces() const { return pieces_; }
  // Where the last array ends.
  [[nodiscard]] uint64_t end() const { return end_; }

 private:
  size_t add(std::unique_ptr<Pass> pass, std::vector<size_t> inputs);

  std::shared_ptr<const r1cs::Circuit> circuit_;
  uint32_t version_;
  RowOffsets offsets_;
  std::vector<Node> nodes_;
  std::array<size_t, 2> goals_{};
  uint32_t pieces_ = 0;
  uint64_t end_ = 0;
};

}  // namespace filprove::groth16::derivation
