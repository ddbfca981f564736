// Seeded random circuits with satisfying witnesses, for tests of everything above r1cs/.
#pragma once

#include <unistd.h>

#include <filesystem>
#include <memory>
#include <random>
#include <set>

#include "base/error.h"
#include "r1cs/witness.h"

namespace filprove::toy {

using Random = std::mt19937_64;

inline Fr random_fr(Random& random) {
  return Fr::from_limbs({random(), random(), random(), random() >> 2});
}

// An empty folder that goes away with the object.
class Folder {
 public:
  Folder() {
    std::string pattern = std::filesystem::temp_directory_path() / "filprove-test-XXXXXX";
    path_ = mkdtemp(pattern.data());
  }
  Folder(const Folder&) = delete;
  Folder& operator=(const Folder&) = delete;
  ~Folder() { std::filesystem::remove_all(path_); }

  std::filesystem::path operator/(std::string_view name) const { return path_ / name; }

 private:
  std::filesystem::path path_;
};

// Borrows the constant, an input and a variable. Allocates bits, each with its row, and field
// elements, each the product of two random sums of earlier variables less a third.
inline std::shared_ptr<r1cs::Template> random_template(Random& random, uint32_t bits,
                                                       uint32_t fields) {
  auto shape = std::make_shared<r1cs::Template>();
  shape->name = "toy";
  shape->borrowed = 3;
  shape->coefficients = {Fr::one(), -Fr::one(), Fr(2), Fr(1 << 20), random_fr(random)};
  shape->is_field.assign(bits, false);
  shape->is_field.resize(bits + fields, true);
  std::shuffle(shape->is_field.begin(), shape->is_field.end(), random);
  for (uint32_t local = 3; local < 3 + bits + fields; ++local) {
    auto& [a, b, c] = shape->matrices;
    if (shape->is_field[local - 3]) {
      for (r1cs::Matrix& matrix : shape->matrices) {
        std::set<uint32_t> chosen;
        for (uint64_t n = random() % 8 == 0 ? 40 : random() % 3; n > 0; --n) {
          chosen.insert(random() % local);
        }
        for (const uint32_t earlier : chosen) {
          matrix.terms.push_back({earlier, static_cast<uint32_t>(random() % 5)});
        }
      }
      c.terms.push_back({local, 0});
    } else {
      a.terms.insert(a.terms.end(), {{0, 0}, {local, 1}});
      b.terms.push_back({local, 0});
    }
    for (r1cs::Matrix& matrix : shape->matrices) matrix.row_starts.push_back(matrix.terms.size());
  }
  return shape;
}

// Each instance has about this many bits and field elements, and borrows from the one before it.
inline std::shared_ptr<const r1cs::Circuit> random_circuit(uint64_t seed, uint32_t instances,
                                                           uint32_t bits, uint32_t fields) {
  Random random(seed);
  auto circuit = std::make_shared<r1cs::Circuit>();
  circuit->inputs = 4;
  circuit->templates = {random_template(random, bits, fields),
                        random_template(random, bits + 1, fields + 1)};
  for (uint32_t i = 0; i < instances; ++i) {
    const r1cs::Variable earlier = i == 0 ? r1cs::kInputFlag | 3 : circuit->aux - 1;
    circuit->append(random() % 2,
                    std::array{r1cs::kOne, r1cs::kInputFlag | (1 + (i % 2)), earlier});
  }
  circuit->finish();
  return circuit;
}

// The same rows, with random usual values in every other instance.
inline std::shared_ptr<const r1cs::Circuit> with_usual_values(const r1cs::Circuit& original) {
  Random random(3);
  auto circuit = std::make_shared<r1cs::Circuit>(original);
  for (uint32_t index = 0; index < circuit->instances.size(); index += 2) {
    const r1cs::Template& shape = circuit->shape_of(circuit->instances[index]);
    std::vector<bool> values(shape.borrowed + shape.allocated(), true);
    for (size_t local = 1; local < values.size(); ++local) values[local] = random() % 2 == 0;
    circuit->usual.push_back({{index}, values});
  }
  return circuit;
}

inline r1cs::Witness random_witness(const r1cs::Circuit& circuit, uint64_t seed) {
  Random random(seed);
  r1cs::Witness witness(circuit);
  witness.inputs = {Fr::one(), random_fr(random), Fr(random() >> 40), random_fr(random)};
  for (const r1cs::Instance& instance : circuit.instances) {
    for (uint32_t row = 0; row < circuit.shape_of(instance).allocated(); ++row) {
      const uint32_t aux = instance.first_aux + row;
      const auto side = [&](r1cs::Side which) {
        return evaluate_row(circuit, witness, instance, which, row);
      };
      if (circuit.is_field.test(aux)) {
        witness.fields[circuit.is_field.rank(aux)] =
            side(r1cs::kA) * side(r1cs::kB) - side(r1cs::kC);
      } else {
        witness.bits[aux / 64] |= (random() & 1) << (aux % 64);
      }
    }
  }
  return witness;
}

}  // namespace filprove::toy
