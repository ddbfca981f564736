// Multi-scalar products whose answer is known from arithmetic in the exponent.
#pragma once

#include "math/curve.h"
#include "support/toy_circuit.h"

namespace filprove::toy {

template <class Group>
struct MsmCase {
  // Random terms, mixed with the identity, repeated and opposite points, and scalars that are 0, 1,
  // r - 1 or all the same.
  MsmCase(size_t size, uint64_t seed) : bases(size), scalars(size) {
    Random random(seed);
    const Fr step = random_fr(random);
    const Fr common = random_fr(random);
    const Point<Group> step_point = Point<Group>::generator() * step;
    std::vector<Point<Group>> points(size);
    Point<Group> walker;
    Fr walked;
    Fr exponent;
    Fr total;
    for (size_t i = 0; i < size; ++i) {
      const uint64_t kind = i == 0 ? 9 : random() % 16;
      if (kind == 0) {
        exponent = Fr();
      } else if (kind <= 2) {
        points[i] = kind == 1 ? points[i - 1] : -points[i - 1];
        exponent = kind == 1 ? exponent : -exponent;
      } else {
        points[i] = walker += step_point;
        exponent = walked += step;
      }
      const std::array special = {Fr(), Fr::one(), -Fr::one(), common, common};
      const uint64_t choice = random() % 16;
      scalars[i] = choice < special.size() ? special[choice] : random_fr(random).square();
      if (kind == 1 || kind == 2) scalars[i] = scalars[i - 1];
      total += scalars[i] * exponent;
    }
    to_affine<Group>(points, bases);
    sum = Point<Group>::generator() * total;
  }

  std::vector<Affine<Group>> bases;
  std::vector<Fr> scalars;
  Point<Group> sum;
};

}  // namespace filprove::toy
