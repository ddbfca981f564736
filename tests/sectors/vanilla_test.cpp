// Sectors of the real sizes, as sparse files. The PoSt circuits judge the vanilla proofs.
#include "sectors/vanilla.h"

#include "filecoin/proof_kind.h"
#include "filecoin/statement.h"
#include "r1cs/merkle.h"
#include "sectors/folder.h"
#include "sectors/sector.h"

namespace filprove::sectors {
namespace {

using filecoin::Kind;

class Vanilla : public InFolder {
 protected:
  // The replica is zeros, so each row of its tree has one value.
  Replica make_sector(uint64_t bytes, uint64_t number) {
    const Shape shape = Shape::of_bytes(bytes);
    const std::filesystem::path cache = folder / concat(number);
    create_directory(cache);
    NodeFile::to_write(cache / "sealed");
    resize_file(cache / "sealed", bytes);
    const RowLayout layout = shape.tree_r();
    const NodeFile first = NodeFile::to_write(cache / shape.tree_r_name(0));
    PAux roots{Fr(number)};
    uint32_t row = 0;
    const r1cs::TreeShape tree(r1cs::TreeHash::kPoseidon, std::countr_zero(shape.nodes));
    for (const auto& level : tree.levels) {
      roots.comm_r_last = r1cs::hash_children(r1cs::TreeHash::kPoseidon,
                                              std::vector(level.siblings() + 1, roots.comm_r_last));
      ++row;
      if (row < layout.first_row || row > layout.root_row()) continue;
      first.write(layout.position(row, 0),
                  std::vector(layout.leaves >> (3 * row), roots.comm_r_last.to_limbs()));
    }
    for (uint32_t i = 1; i < shape.base_trees; ++i) {
      std::filesystem::create_hard_link(first.name(), cache / shape.tree_r_name(i));
    }
    NodeFile::to_write(cache / kPAuxName).write(0, roots.nodes());
    return {number, roots.comm_r(), cache, cache / "sealed"};
  }

  VanillaProofs read(Kind kind, uint64_t type, const std::vector<Replica>& replicas) {
    return read_vanilla_proofs(
        {.kind = kind, .registered_proof = type, .randomness = filecoin::bytes_of(Fr(99))},
        replicas, work);
  }

  Work work;
};

TEST_F(Vanilla, LargeSectorsSatisfyTheCircuit) {
  for (const auto& [gib, type] : {std::pair{32U, 13U}, {64U, 14U}}) {
    const VanillaProofs proofs =
        read(Kind::kWindowPost, type, {make_sector(uint64_t{gib} << 30, gib)});
    ASSERT_EQ(proofs.partitions.size(), 1);
    EXPECT_NO_THROW(filecoin::check(*filecoin::parse(proofs.partitions[0]), work));
  }
}

TEST_F(Vanilla, SectorsFillPartitionsInOrderAndCountOnce) {
  const Replica repeated = make_sector(2048, 9);
  const std::vector replicas = {repeated, make_sector(2048, 4), repeated, make_sector(2048, 7)};
  // The older type numbers its challenges through all partitions.
  for (const uint64_t type : {5, 10}) {
    const VanillaProofs proofs = read(Kind::kWindowPost, type, replicas);
    std::vector<std::vector<int>> numbers;
    for (const filecoin::Request& partition : proofs.partitions) {
      EXPECT_NO_THROW(filecoin::check(*filecoin::parse(partition), work));
      numbers.emplace_back();
      for (const std::string& entry : partition.vanilla_proofs) numbers.back().push_back(entry[0]);
    }
    EXPECT_EQ(numbers, (std::vector<std::vector<int>>{{4, 7}, {9}}));
  }
}

TEST_F(Vanilla, EveryFaultySectorIsNamedWithItsCause) {
  std::vector<Replica> replicas;
  for (uint64_t number = 0; number < 6; ++number) replicas.push_back(make_sector(2048, number));
  remove(replicas[1].sealed);
  resize_file(replicas[2].sealed, 1024);
  NodeFile::to_write(replicas[3].sealed).write(63, std::vector(1, Node{1}));
  replicas[4].comm_r = replicas[0].comm_r;
  NodeFile::to_write(replicas[5].cache / file_name(kTreeRId)).write(0, std::vector(1, Node{1}));
  const VanillaProofs proofs = read(Kind::kWindowPost, 10, replicas);
  using testing::HasSubstr;
  using testing::Pair;
  EXPECT_TRUE(proofs.partitions.empty());
  EXPECT_THAT(
      proofs.faults,
      testing::ElementsAre(Pair(1, HasSubstr("No such file")), Pair(2, HasSubstr("too short")),
                           Pair(3, HasSubstr("does not match its tree R")),
                           Pair(4, HasSubstr("comm_r")), Pair(5, HasSubstr("root is not"))));
}

}  // namespace
}  // namespace filprove::sectors
