// Poseidon over Fr, with the parameters of the neptune library.
//
// The state is a tag followed by the preimage. Four full rounds, the partial rounds and four more
// full rounds each apply x^5 (to element 0 alone in a partial round) and then the matrix. The
// digest is element 1. Round constants are moved backwards through the matrix, so that each S-box
// adds one key to its output; a circuit's variables depend on that choice.
#pragma once

#include <span>
#include <vector>

#include "math/fr.h"
#include "math/matrix.h"

namespace filprove {

class Poseidon {
 public:
  static constexpr unsigned kMaxArity = 11;
  static constexpr unsigned kHalfFullRounds = 4;

  // The arity is 2, 8 or 11.
  Poseidon(unsigned arity, const Fr& tag);
  // The hash of Merkle trees, whose tag is 2^arity - 1.
  static const Poseidon& of_arity(unsigned arity);

  [[nodiscard]] Fr hash(std::span<const Fr> preimage) const;
  // Writes trace_size() values and returns the last, which is the digest. Before it come x, x^2,
  // x^4 and x^5 + key for each S-box in order. The first round leaves out x, and the tag's S-box.
  Fr trace(std::span<const Fr> preimage, Fr* out) const;

  [[nodiscard]] unsigned arity() const { return mds_.size() - 1; }
  [[nodiscard]] unsigned trace_size() const;
  // Symmetric.
  [[nodiscard]] const FrMatrix& mds() const { return mds_; }
  // Added to the state before the first round.
  [[nodiscard]] const FrVector& first_keys() const { return first_keys_; }
  // For each round, one key for each of its S-boxes.
  [[nodiscard]] const FrMatrix& keys() const { return keys_; }
  // The output of the tag's S-box in the first round.
  [[nodiscard]] const Fr& boxed_tag() const { return boxed_tag_; }

 private:
  // The matrix of a partial round: dense in its first row and column, elsewhere the identity.
  struct Sparse {
    FrVector row;
    FrVector column;  // below the corner
  };

  void derive_keys(unsigned partial_rounds);
  void factor_matrix(unsigned partial_rounds);

  FrMatrix mds_;
  FrVector first_keys_;
  FrMatrix keys_;
  Fr boxed_tag_;
  FrMatrix before_sparse_;  // replaces mds_ in the round before the partial ones
  std::vector<Sparse> sparse_;
};

}  // namespace filprove
