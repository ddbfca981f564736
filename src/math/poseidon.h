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
#include "math/linear_form.h"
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
  void derive_keys();
  void derive_recurrence();
  // Takes the state through all partial rounds, and returns the end of their trace.
  Fr* partial_rounds(Fr* state, Fr* out) const;

  unsigned partial_rounds_;
  FrMatrix mds_;
  FrVector first_keys_;
  FrMatrix keys_;
  Fr boxed_tag_;
  std::vector<LinearForm> mix_;  // the rows of mds_

  // See derive_recurrence().
  std::vector<LinearForm> early_inputs_;
  LinearForm later_input_;
  std::vector<LinearForm> rest_of_state_;
};

}  // namespace filprove
