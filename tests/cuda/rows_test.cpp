// The device's rows against the host's, on rows at the edges between the kernels' cases.
#include "cuda/kernels/rows.h"

#include "cuda/key/row_tables.h"
#include "cuda/needs_card.h"
#include "support/toy_circuit.h"

namespace filprove::cuda {
namespace {

// Locals 0 to 3 are borrowed: the constant, a bit, and two that differ in kind between instances.
// All that it allocates are bits but the last. Its rows need not hold.
std::shared_ptr<r1cs::Template> edgy_template(toy::Random& random) {
  constexpr uint32_t kLocals = 400;
  auto shape = std::make_shared<r1cs::Template>();
  shape->borrowed = 4;
  shape->is_field.resize(kLocals - 4);
  shape->is_field.back() = true;
  shape->coefficients = {Fr::one(), -Fr::one(), Fr(127), -Fr(127), Fr(128), toy::random_fr(random)};
  auto& [a, b, c] = shape->matrices;
  const auto end_row = [&] {
    for (r1cs::Matrix& matrix : shape->matrices) matrix.row_starts.push_back(matrix.terms.size());
  };
  for (const uint32_t local : {1U, 2U, 9U, kLocals - 1}) {
    a.terms.insert(a.terms.end(), {{0, 0}, {local, 1}});
    b.terms.push_back({local, 0});
    end_row();
  }
  for (uint32_t row = 0; row < 500; ++row) {
    for (r1cs::Matrix& matrix : shape->matrices) {
      const std::array<uint32_t, 3> long_lengths = {128, 129, kLocals};
      const uint32_t length = random() % 64 == 0 ? long_lengths[random() % 3] : random() % 5;
      std::set<uint32_t> locals;
      while (locals.size() < length) locals.insert(random() % (random() % 4 == 0 ? 4 : kLocals));
      for (const uint32_t local : locals) {
        matrix.terms.push_back({local, static_cast<uint32_t>(random() % (row % 4 == 0 ? 6 : 4))});
      }
    }
    end_row();
  }
  return shape;
}

class DeviceRows : public NeedsCard {};

TEST_F(DeviceRows, EqualTheHosts) {
  toy::Random random(1);
  r1cs::Circuit circuit;
  circuit.inputs = 3;
  circuit.templates = {toy::random_template(random, 9, 0), edgy_template(random)};
  circuit.append(0, std::array{r1cs::kOne, r1cs::kOne + 1, r1cs::kOne + 2});
  circuit.append(1, std::array<r1cs::Variable, 4>{r1cs::kOne, 0, 1, 2});
  circuit.append(1, std::array<r1cs::Variable, 4>{r1cs::kOne, 3, circuit.aux - 1, 4});
  circuit.append(1, std::array<r1cs::Variable, 4>{r1cs::kOne, 20, 5, r1cs::kOne + 2});
  circuit.finish();
  circuit.usual = toy::with_usual_values(circuit)->usual;
  r1cs::Witness witness(circuit);
  witness.inputs = {Fr::one(), toy::random_fr(random), toy::random_fr(random)};
  for (Fr& value : witness.fields) value = toy::random_fr(random);
  for (uint32_t aux = 0; aux < circuit.aux; ++aux) {
    if (!circuit.is_field.test(aux)) witness.bits[aux / 64] |= (random() & 1) << (aux % 64);
  }

  Work work;
  Device device({.limit_bytes = uint64_t{2} << 30});
  Step step(device, work);
  Arena arena = device.scratch(16 << 20, 16 << 20);
  TableUpload placer(&step, arena);
  const WitnessView view{step.upload(arena, witness.inputs),
                         reinterpret_cast<uint32_t*>(step.upload(arena, witness.bits)),
                         step.upload(arena, witness.fields)};
  const auto instances = static_cast<uint32_t>(circuit.instances.size());
  const RowRange range{place_circuit(placer, circuit, 2), view, 0, circuit.rows, 0, instances};
  const auto download = [&](const Fr* from) {
    std::vector<Fr> values(circuit.rows);
    step.download(values.data(), from, sizeof(Fr) * circuit.rows);
    return values;
  };

  std::array<std::vector<Fr>, 3> sides;
  for (const r1cs::Side side : r1cs::kSides) {
    for (const r1cs::Instance& instance : circuit.instances) {
      for (uint32_t row = 0; row < circuit.shape_of(instance).rows(); ++row) {
        sides[side].push_back(evaluate_row(circuit, witness, instance, side, row));
      }
    }
    Fr* const out = arena.take<Fr>(circuit.rows);
    enqueue_rows(step.stream(), range, side, out);
    EXPECT_TRUE(download(out) == sides[side]) << "side " << int{side};

    auto* const codes = arena.take<int8_t>(circuit.rows);
    step.stream().clear(out, sizeof(Fr) * circuit.rows);
    enqueue_rows(step.stream(), range, side, out, codes);
    std::vector<Fr> values = download(out);
    std::vector<int8_t> bytes(circuit.rows);
    step.download(bytes.data(), codes, bytes.size());
    for (size_t i = 0; i < bytes.size(); ++i) {
      if (bytes[i] != kInVector) values[i] = groth16::RowOffset{bytes[i]}.element(r1cs::kA);
    }
    EXPECT_TRUE(values == sides[side]) << "as codes, side " << int{side};
  }

  std::array<std::vector<Fr>, 2> slopes;
  std::vector<Fr> expected;
  std::vector<groth16::RowOffset> offsets(circuit.rows);
  groth16::RowOffsets(circuit, 2).copy(0, offsets);
  for (uint32_t i = 0; i < circuit.rows; ++i) {
    for (auto& slope : slopes) slope.push_back(i % 7 == 0 ? Fr() : toy::random_fr(random));
    const auto lowered = [&](r1cs::Side side) { return sides[side][i] - offsets[i].element(side); };
    expected.push_back((lowered(r1cs::kA) * slopes[1][i]) + (lowered(r1cs::kB) * slopes[0][i]));
  }
  Fr* const a_slope = step.upload(arena, slopes[0]);
  enqueue_cross_terms(step.stream(), range, a_slope, {step.upload(arena, slopes[1])}, {});
  EXPECT_TRUE(download(a_slope) == expected);
}

}  // namespace
}  // namespace filprove::cuda
