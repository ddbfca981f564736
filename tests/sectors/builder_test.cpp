// interop/test_sectors.py compares whole files with the reference's. These tests reach what small
// sectors do not: many batches in a base tree, and a processor that computes wrongly.
#include "sectors/builder.h"

#include <atomic>
#include <random>

#include "base/file.h"
#include "cpu/tree_hasher.h"
#include "r1cs/merkle.h"
#include "sectors/folder.h"
#include "sectors/sector.h"
#include "sectors/tree_d.h"

namespace filprove::sectors {
namespace {

using Row = std::vector<Fr>;

Row random_row(size_t count, uint64_t seed) {
  std::mt19937_64 random(seed);
  Row row(count);
  for (Fr& value : row) value = Fr::from_limbs({random(), random(), random(), random() >> 2});
  return row;
}

std::string bytes_of(std::span<const Fr> row) {
  std::string bytes;
  for (const Fr& value : row) {
    const Bytes32 node = value.to_bytes();
    bytes.append(node.begin(), node.end());
  }
  return bytes;
}

// The rows from `first_row` up, by the definition.
std::string tree_over(Row row, r1cs::TreeHash hash, uint32_t first_row) {
  const size_t arity = hash == r1cs::TreeHash::kSha256 ? 2 : 8;
  std::string bytes;
  for (uint32_t number = 0; !row.empty(); ++number) {
    if (number >= first_row) bytes += bytes_of(row);
    Row above;
    for (size_t i = 0; i + arity <= row.size(); i += arity) {
      above.push_back(r1cs::hash_children(hash, std::span(row).subspan(i, arity)));
    }
    row = above;
  }
  return bytes;
}

// Hashes on the CPU, and then lets a test spoil the results.
struct SpoilingHasher : cpu::CpuTreeHasher {
  void hash(std::span<const TreeRows> trees, Work& work) override {
    CpuTreeHasher::hash(trees, work);
    if (spoil) spoil(trees);
  }

  std::function<void(std::span<const TreeRows>)> spoil;
};

class Builder : public InFolder {
 protected:
  void prepare(const Shape& shape) {
    sector = {shape, folder, folder / "sealed"};
    for (uint32_t i = 1; i <= shape.layers; ++i) {
      layers.push_back(random_row(shape.nodes, i));
      write_file(folder / file_name(layer_id(i)), bytes_of(layers.back()));
    }
    data = random_row(shape.nodes, 0);
    write_file(folder / file_name(kTreeDId), tree_over(data, r1cs::TreeHash::kSha256, 0));
  }

  Commitments run_seal(Work& work) {
    const Build in_small_batches = [&](const Job& job, Work& of_job) {
      return build(job, pieces_on(hasher, of_job), of_job, {.nodes = 128, .under_way = 3});
    };
    return seal(sector, std::nullopt, in_small_batches, work);
  }
  Commitments run_seal() {
    Work work;
    return run_seal(work);
  }

  void expect_right_files() {
    const Shape& shape = sector.shape;
    for (uint32_t tree = 0; tree < shape.base_trees; ++tree) {
      Row columns;
      Row replica;
      for (uint64_t i = tree * shape.base_leaves(); replica.size() < shape.base_leaves(); ++i) {
        Row column;
        for (const Row& layer : layers) column.push_back(layer[i]);
        columns.push_back(r1cs::hash_children(r1cs::TreeHash::kPoseidon, column));
        replica.push_back(data[i] + column.back());
      }
      const std::string sealed = bytes_of(replica);
      EXPECT_TRUE(read_file(sector.sealed).substr(tree * sealed.size(), sealed.size()) == sealed);
      EXPECT_TRUE(read_file(folder / shape.tree_c_name(tree)) ==
                  tree_over(columns, r1cs::TreeHash::kPoseidon, 0));
      EXPECT_TRUE(read_file(folder / shape.tree_r_name(tree)) ==
                  tree_over(replica, r1cs::TreeHash::kPoseidon, shape.rows_to_discard + 1));
    }
  }

  void expect_no_outputs() const {
    for (const auto& entry : std::filesystem::directory_iterator(folder)) {
      EXPECT_THAT(entry.path().filename().string(),
                  testing::ContainsRegex("layer|tree-d|^sealed$"));
    }
  }

  Sector sector;
  std::vector<Row> layers;
  Row data;
  SpoilingHasher hasher;
};

TEST_F(Builder, ManyBatchesInSeveralBaseTrees) {
  prepare({.nodes = 1024, .layers = 11, .base_trees = 2, .rows_to_discard = 2});
  run_seal();
  expect_right_files();
}

TEST_F(Builder, RowsAboveTheBatchesTakeSeveralStages) {
  prepare({.nodes = 32768, .layers = 2, .base_trees = 1, .rows_to_discard = 0});
  run_seal();
  expect_right_files();
}

TEST_F(Builder, OneWrongHashInTreeRIsCaught) {
  prepare({.nodes = 512, .layers = 2, .base_trees = 1, .rows_to_discard = 2});
  int calls = 0;
  hasher.spoil = [&](std::span<const TreeRows> trees) {
    if (++calls == 3) trees[0].rows[0].back()[0] ^= 1;
  };
  EXPECT_THAT([&] { run_seal(); }, fails_with(Fault::kMachine, "twice with different results"));
  expect_no_outputs();
}

TEST_F(Builder, OneWrongBatchIsCaughtInEitherTreeEvenIfItRepeats) {
  prepare({.nodes = 512, .layers = 2, .base_trees = 1, .rows_to_discard = 2});
  for (const Phase phase : {Phase::kTreeC, Phase::kTreeR}) {
    int calls = 0;
    hasher.spoil = [&](std::span<const TreeRows> trees) {
      if (++calls != 1) return;
      for (const TreeRows& tree : trees) {
        if (tree.phase != phase) continue;
        for (Node& node : tree.rows.back()) node[0] ^= 1;
      }
    };
    EXPECT_THAT([&] { run_seal(); }, fails_with(Fault::kMachine, "failed their check"));
    expect_no_outputs();
  }
}

TEST_F(Builder, ACancelAtAnyCheckpointLeavesASectorThatCanBeBuilt) {
  struct Cancelling : Work {
    void checkpoint() override {
      if (--left < 0) fail(Fault::kCancelled, "cancelled");
    }
    std::atomic<int> left;
  } work;
  prepare({.nodes = 128, .layers = 2, .base_trees = 2, .rows_to_discard = 1});
  int cancels = 0;
  for (;; ++cancels) {
    work.left = cancels;
    try {
      run_seal(work);
      break;
    } catch (const Error& error) {
      ASSERT_EQ(error.fault(), Fault::kCancelled);
      expect_no_outputs();
    }
  }
  EXPECT_GT(cancels, 20);
  expect_right_files();
}

TEST_F(Builder, TreeDInSeveralParts) {
  const Shape shape = Shape::of_bytes(8 << 20);
  const Row leaves = random_row(shape.nodes, 1);
  write_file(folder / "data", bytes_of(leaves));
  Work work;
  build_tree_d(shape, NodeFile::to_read(folder / "data"), NodeFile::to_write(folder / "tree"),
               work);
  EXPECT_TRUE(read_file(folder / "tree") == tree_over(leaves, r1cs::TreeHash::kSha256, 0));
}

TEST(DataCommitment, PiecesAreAlignedAndPaddedWithZeros) {
  const auto root = [](const Row& leaves) {
    const std::string tree = tree_over(leaves, r1cs::TreeHash::kSha256, 0);
    Node node;
    tree.copy(reinterpret_cast<char*>(node.data()), sizeof node, tree.size() - sizeof node);
    return Fr::from_limbs(node);
  };
  const Shape shape = Shape::of_bytes(2048);
  Row sector(shape.nodes);
  EXPECT_EQ(data_commitment(shape, {}), root(sector));
  std::vector<DataPiece> pieces;
  for (const auto& [first, count] : {std::pair{0, 4}, {16, 16}, {32, 8}}) {
    const Row piece = random_row(count, first);
    std::ranges::copy(piece, sector.begin() + first);
    pieces.push_back({root(piece), piece.size() / 4 * 127});
    EXPECT_EQ(data_commitment(shape, pieces), root(sector));
  }
  pieces.push_back({Fr(), 8 * 127});
  EXPECT_THAT([&] { data_commitment(shape, pieces); }, fails_with(Fault::kInput, "do not fit"));
}

TEST(Shapes, ALargeSectorHasTheKnownFilesAndFitsIn4GiB) {
  for (const auto& [type, base_trees] : {std::pair{"8", 8U}, {"StackedDrg64GiBV1_1", 16U}}) {
    Job job{.shape = Shape::of_proof_type(type, "")};
    EXPECT_EQ(job.shape.base_trees, base_trees);
    EXPECT_EQ(32 * job.shape.tree_c().nodes(), 4'908'534'048);
    EXPECT_EQ(32 * job.shape.tree_r().nodes(), 9'586'976);
    job.layers.resize(job.shape.layers);
    EXPECT_LT(host_bytes(job), uint64_t{4} << 30);
  }
}

}  // namespace
}  // namespace filprove::sectors
