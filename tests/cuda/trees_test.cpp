// The GPU's Poseidon works in another basis than the CPU's, which interop/ ties to the reference.
#include <gtest/gtest.h>

#include <random>

#include "cpu/tree_hasher.h"
#include "cuda/needs_card.h"
#include "cuda/trees/tree_hasher.h"

namespace filprove::cuda {
namespace {

using Row = std::vector<Node>;

// Random elements, after some whole preimages of the extreme ones.
Row some_nodes(size_t count, uint64_t seed) {
  const Row extremes = {Node{}, (-Fr::one()).to_limbs(), Node{~0ULL, ~0ULL, ~0ULL, ~0ULL >> 2}};
  std::mt19937_64 random(seed);
  Row nodes(count);
  for (size_t i = 0; i < count; ++i) {
    nodes[i] = i / 8 < extremes.size()
                   ? extremes[i / 8]
                   : Fr::from_limbs({random(), random(), random(), random() >> 1}).to_limbs();
  }
  return nodes;
}

struct Tree {
  Tree(size_t layers, size_t first_row, size_t rows) {
    for (size_t i = 0; i < layers; ++i) {
      inputs.push_back(some_nodes(layers > 1 ? first_row : kTreeArity * first_row, i));
    }
    for (size_t i = 0; i < rows; ++i) results.emplace_back(first_row >> (3 * i));
  }

  TreeRows view() {
    return {Phase::kTreeC, {inputs.begin(), inputs.end()}, {results.begin(), results.end()}};
  }

  std::vector<Row> inputs;
  std::vector<Row> results;
};

class Trees : public NeedsCard {
 protected:
  void SetUp() override {
    NeedsCard::SetUp();
    if (has_card()) device.emplace(Options{.limit_bytes = uint64_t{2} << 30});
  }

  void expect_as_on_cpu(std::vector<Tree> trees) {
    std::vector<Tree> expected = trees;
    const auto hash = [](TreeHasher&& hasher, std::vector<Tree>& all) {
      std::vector<TreeRows> views;
      for (Tree& tree : all) views.push_back(tree.view());
      Work work;
      hasher.hash(views, work);
    };
    hash(cpu::CpuTreeHasher(), expected);
    hash(CudaTreeHasher(*device), trees);
    for (size_t i = 0; i < trees.size(); ++i) {
      EXPECT_TRUE(trees[i].results == expected[i].results) << "tree " << i;
    }
  }

  std::optional<Device> device;
};

TEST_F(Trees, EveryArityHashesAsOnTheCpu) {
  expect_as_on_cpu({Tree(11, 64, 3), Tree(1, 8, 2), Tree(2, 64, 2)});
}

TEST_F(Trees, RowsOfAnyLengthAreCutIntoSlices) {
  device->tune({.tree_warps = 1});
  const size_t wave = hash_grid(*device, 8).hashes_at_once();
  expect_as_on_cpu({Tree(1, (3 * wave) + 5, 1), Tree(11, (4 * wave) - 1, 1), Tree(2, 1, 1)});
}

TEST_F(Trees, EveryWarpOfAFullGridKeepsToItsOwnMemory) {
  for (const int64_t warps : {8, 12}) {
    device->tune({.tree_warps = warps});
    const size_t wave = hash_grid(*device, 11).hashes_at_once();
    expect_as_on_cpu({Tree(warps == 8 ? 1 : 11, wave + 33, 1)});
  }
}

TEST_F(Trees, ALimitThatIsTooSmallIsNamed) {
  Device small(Options{.limit_bytes = device->overhead_bytes()});
  Tree tree(2, 8, 1);
  Work work;
  try {
    CudaTreeHasher(small).hash(std::array{tree.view()}, work);
    FAIL();
  } catch (const Error& error) {
    EXPECT_EQ(error.fault(), Fault::kResource);
  }
}

}  // namespace
}  // namespace filprove::cuda
