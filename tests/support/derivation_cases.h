// What the tests of deriving a key share.
#pragma once

#include <fstream>

#include "groth16/derivation/derive.h"
#include "support/toy_key.h"

namespace filprove::toy {

// Toy instances, and between them rows that pack 40 bits as SHA-256 does. Its domain is 2^7, and
// the constant one is in more rows than one thread sums.
inline std::shared_ptr<const r1cs::Circuit> packing_circuit() {
  constexpr uint32_t kBits = 40;
  auto packer = std::make_shared<r1cs::Template>();
  packer->name = "packer";
  packer->borrowed = 2;
  packer->is_field.assign(kBits, false);
  auto& [a, b, c] = packer->matrices;
  for (uint32_t bit = 0; bit < kBits; ++bit) {
    const Fr power(uint64_t{1} << bit);
    packer->coefficients.push_back(bit % 3 == 1 ? -power : power);
    c.terms.push_back({2 + bit, bit});
  }
  for (uint32_t row = 0; row < kBits; ++row) {
    a.terms.push_back({2 + row, 0});
    b.terms.insert(b.terms.end(), {{0, row % 2}, {1, row % 4}});
    for (r1cs::Matrix& matrix : packer->matrices) matrix.row_starts.push_back(matrix.terms.size());
  }

  Random random(7);
  auto circuit = std::make_shared<r1cs::Circuit>();
  circuit->inputs = 4;
  circuit->templates = {random_template(random, 3, 2), packer};
  for (uint32_t i = 0; i < 6; ++i) {
    const r1cs::Variable earlier = i == 0 ? r1cs::kInputFlag | 3 : circuit->aux - 1;
    circuit->append(0, std::array{r1cs::kOne, r1cs::kInputFlag | 1, earlier});
    if (i % 3 == 1) circuit->append(1, std::array<r1cs::Variable, 2>{r1cs::kOne, 2});
  }
  circuit->finish();
  return circuit;
}

// Runs so many programs on a back end, and then stops the derivation.
class StoppingRun {
 public:
  explicit StoppingRun(groth16::Backend& backend, int most = INT32_MAX)
      : backend_(backend), most_(most) {}

  void operator()(const groth16::ProgramCall& call) {
    if (count_ == most_) fail(Fault::kCancelled, "stop");
    Work work;
    call.run_on(backend_, work);
    ++count_;
  }
  [[nodiscard]] int count() const { return count_; }

 private:
  groth16::Backend& backend_;
  int most_;
  int count_ = 0;
};

// In place, so that those who have the file open see it.
inline void flip_bit(const std::filesystem::path& path, uint64_t offset) {
  std::fstream file(path, std::ios::binary | std::ios::in | std::ios::out);
  const int byte = file.seekg(static_cast<std::streamoff>(offset)).get();
  ASSERT_TRUE(file.seekp(static_cast<std::streamoff>(offset)).put(static_cast<char>(byte ^ 1)));
}

}  // namespace filprove::toy
