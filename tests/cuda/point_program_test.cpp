// Deriving keys on the CUDA back end: each kind of step against blst, and whole keys against their
// trapdoors.
#include "groth16/point_program.h"

#include "cuda/backend.h"
#include "cuda/needs_card.h"
#include "groth16/derivation/derive.h"
#include "support/derivation_cases.h"

namespace filprove::cuda {
namespace {

using groth16::Additions;
using groth16::PointProgram;

class PointSteps : public NeedsCard {
 protected:
  void SetUp() override {
    NeedsCard::SetUp();
    if (has_card()) gpu = open_backend({.limit_bytes = uint64_t{2} << 30});
  }

  // All `size` points after the steps, from inputs that are these multiples of the generator.
  std::vector<G1> run(const std::vector<Fr>& logs, uint32_t size,
                      std::vector<PointProgram::Step> steps) {
    std::vector<std::array<uint8_t, G1Affine::kBytes>> bytes(size);
    for (size_t i = 0; i < logs.size(); ++i) point(logs[i]).to_affine().encode(bytes[i]);
    gpu->run({size, static_cast<uint32_t>(logs.size()), 0, size, std::move(steps)},
             {bytes[0].data(), logs.size() * G1Affine::kBytes},
             {bytes[0].data(), size * G1Affine::kBytes}, work);
    std::vector<G1> points;
    for (const auto& encoded : bytes) points.emplace_back(G1Affine::decode(encoded).value());
    return points;
  }

  static G1 point(const Fr& log) { return G1::generator() * log; }
  static void expect_logs(const std::vector<G1>& points, const std::vector<Fr>& logs) {
    ASSERT_EQ(points.size(), logs.size());
    for (size_t i = 0; i < logs.size(); ++i) EXPECT_TRUE(points[i] == point(logs[i])) << i;
  }

  toy::Random random{5};
  Work work;
  std::unique_ptr<groth16::Backend> gpu;
};

TEST_F(PointSteps, ProductsHoldForEveryDigitAndAtTheEdgesOfTheDecomposition) {
  const Fr u = Fr(0xd201000000010000).square();
  const Fr half = Fr(2).inverse();
  std::vector<Fr> scalars;
  for (int a = 0; a < 8; ++a) {
    for (int b = 0; b < 8; ++b) scalars.push_back(Fr(a) + Fr(b) * u);
  }
  for (const Fr& edge : {Fr(), u, u * half, u * u * half, (u + u * u) * half, half}) {
    for (const Fr& near : {edge - u, edge - Fr(1), edge, edge + Fr(1), edge + u}) {
      scalars.insert(scalars.end(), {near, -near});
    }
  }
  while (scalars.size() < 200) scalars.push_back(toy::random_fr(random));

  // Each multiplies the identity and a point that an earlier step left with z other than 1.
  const Fr log = toy::random_fr(random);
  std::vector<Fr> expected = {Fr(), log * Fr(3)};
  groth16::Products products{.width = 2};
  for (const Fr& scalar : scalars) {
    products.tasks.push_back({scalar, 0, static_cast<uint32_t>(expected.size())});
    expected.insert(expected.end(), {Fr(), expected[1] * scalar});
  }
  expect_logs(run({Fr(), log}, expected.size(), {groth16::Products{{{Fr(3), 1, 1}}}, products}),
              expected);
}

TEST_F(PointSteps, QuarterTurnsGoEitherWay) {
  const Fr i = Fr::root_of_unity(2);
  const Fr a = toy::random_fr(random);
  expect_logs(run({a, Fr(), a, Fr(7), a}, 5,
                  {groth16::QuarterTurns{{0, 3}, 2, i}, groth16::QuarterTurns{{2, 4}, 1, -i}}),
              {a * i, Fr(), -(a * i), Fr(7) * i, a});
}

TEST_F(PointSteps, ButterfliesTakeEqualOppositeAndZeroPoints) {
  const Fr a = toy::random_fr(random);
  const Fr b = toy::random_fr(random);
  const Fr o;
  expect_logs(run({b, a, a, a, a, o, o, b, a, -a, o, b, o}, 13, {groth16::Butterflies{1, 12, 6}}),
              {b, a + b, a + a, o, a, b, o, a - b, o, a + a, a, -b, o});
}

TEST_F(PointSteps, DoublingsAndSumsTakeThemToo) {
  const Fr a = toy::random_fr(random);
  const Additions sums{{{6, 0, 0}, {7, 0, 2}, {8, 0, 4}, {9, 2, 4}},
                       {0, 0, 2 | Additions::kMinus, 1, 4, 0 | Additions::kMinus}};
  expect_logs(run({a, Fr()}, 10, {groth16::Doublings{{{0, 2, 3}, {1, 5, 1}}}, sums}),
              {a, Fr(), a * Fr(2), a * Fr(4), a * Fr(8), Fr(), Fr(), a * Fr(2), Fr(), a * Fr(5)});
}

TEST_F(PointSteps, DeriveTheTrapdoorsKeyAlsoWhenAnotherBackEndBeganIt) {
  const auto cpu = cpu::open_backend();
  const toy::Key key(toy::packing_circuit(), *cpu);
  const std::filesystem::path path = key.folder / "again.derived";
  toy::StoppingRun first(*cpu, 30);
  EXPECT_THAT([&] { derive_key(*key.plain, path, std::ref(first), work); },
              toy::FailsWith(Fault::kCancelled, "stop"));
  derive_key(*key.plain, path, *gpu, work);
  EXPECT_TRUE(read_file(path) == read_file(key.paths.derived));
}

TEST_F(PointSteps, ACorruptPointOfTheKeyIsNamed) {
  const toy::Key key(toy::random_circuit(3, 4, 3, 2), *cpu::open_backend());
  const uint64_t at = key.plain->queries[groth16::kH].offset + (9 * G1Affine::kBytes);
  toy::flip_bit(key.paths.params, at + 60);
  EXPECT_THAT([&] { derive_key(*key.plain, key.folder / "again", *gpu, work); },
              toy::FailsWith(Fault::kKey, concat("byte ", at, " is not on the curve")));
}

}  // namespace
}  // namespace filprove::cuda
