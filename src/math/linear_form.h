// A dot product with fixed weights, at about half the cost of its separate products.
#pragma once

#include <span>
#include <vector>

#include "math/fr.h"

namespace filprove {

class LinearForm {
 public:
  LinearForm() = default;
  explicit LinearForm(std::span<const Fr> weights);

  // The sum of weights[i] * values[i].
  Fr operator()(const Fr* values) const;

 private:
  std::vector<Fr::Limbs> weights_;
};

}  // namespace filprove
