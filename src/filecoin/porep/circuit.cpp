// Each function must give the same variables and rows as the one that it names in the crate
// storage-proofs-porep 19.1, under stacked/circuit.
#include "filecoin/porep/circuit.h"

#include "filecoin/proof_kind.h"
#include "r1cs/sha256_gadget.h"

namespace filprove::filecoin::porep {
namespace {

using r1cs::Builder;
using r1cs::Num;
using ParentLabels = std::array<std::vector<Num>, kParents>;

// What all challenges of a partition share.
struct Header {
  r1cs::TreeShape tree_d;
  r1cs::TreeShape tree_r;
  r1cs::Bits replica_id;
  Num comm_d;
  Num comm_r_last;
  Num comm_c;
};

// StackedCircuit::synthesize in proof.rs, up to its loop over the challenges.
Header describe_header(Builder& builder, const Seal& seal, uint32_t partition,
                       const Opening& first) {
  Header header{seal.type.size().tree_d(), seal.type.size().tree_r()};
  header.replica_id = r1cs::decompose(builder, r1cs::allocate_public(builder, seal.replica_id()));
  header.comm_d = r1cs::allocate_public(builder, seal.comm_d);
  const Num comm_r = r1cs::allocate_public(builder, seal.comm_r);
  header.comm_r_last = builder.allocate(first.replica.root);
  header.comm_c = builder.allocate(first.column.path.root);
  const Num commitment = replica_commitment(builder, header.comm_c, header.comm_r_last);
  builder.expect(r1cs::enforce_equal(builder, comm_r, commitment), "partition ", partition,
                 ", challenge 0: comm_r is not the hash of the roots that the Merkle paths of "
                 "trees C and R state");
  return header;
}

// create_label_circuit in create_label.rs, with the decomposition and repetition of the parents
// that its caller does.
Num hash_label(Builder& builder, const Header& header, const r1cs::Bits& node, size_t layer,
               const ParentLabels& parents) {
  std::vector<r1cs::Bits> parent_bits;
  for (size_t i = 0; i < parents_in_layer(layer); ++i) {
    parent_bits.push_back(r1cs::decompose(builder, parents[i][parent_layer(i, layer)]));
  }
  r1cs::Sha256Message message;
  message.add_element(header.replica_id);
  message.add_constant(layer + 1);
  message.add_integer(node);
  for (int i = 0; i < 5; ++i) message.add_constant(0);  // to the end of the first block
  for (size_t i = 0; i < kLabelParents; ++i)
    message.add_element(parent_bits[i % parent_bits.size()]);
  return std::move(message).hash(builder);
}

// Proof::synthesize in params.rs.
void describe_challenge(Builder& builder, const Header& header, const Challenge& challenge,
                        const Opening& opening) {
  const auto enforce_column = [&](std::string_view name, uint64_t node, std::span<const Num> labels,
                                  const MerkleProof& path) {
    const Num leaf = r1cs::hash_children(builder, r1cs::TreeHash::kPoseidon, labels);
    enforce_inclusion(builder, header.tree_r, path, {name, node, leaf, header.comm_c});
  };

  const Num data = builder.allocate(opening.data.leaf);
  builder.set_usual_values(true);
  enforce_inclusion(builder, header.tree_d, opening.data,
                    {"tree D", challenge.node, data, header.comm_d});
  builder.set_usual_values(false);

  ParentLabels parents;
  for (size_t i = 0; i < kParents; ++i) {
    parents[i] = r1cs::allocate_all(builder, opening.parents[i].labels);
    enforce_column(i < kDrgParents
                       ? "tree C for DRG parent " + std::to_string(i)
                       : "tree C for expander parent " + std::to_string(i - kDrgParents),
                   challenge.parents[i], parents[i], opening.parents[i].path);
  }

  const r1cs::Bits node = r1cs::allocate_boolean(builder, {challenge.node}, 64);
  r1cs::pack_into_input(builder, node.all());
  std::vector<Num> labels;
  for (size_t layer = 0; layer < opening.column.labels.size(); ++layer) {
    labels.push_back(hash_label(builder, header, node, layer, parents));
    builder.expect(labels[layer].value == opening.column.labels[layer], "the label of node ",
                   challenge.node, " in layer ", layer + 1, " is not the hash of its parents");
  }

  const Num replica = r1cs::add(builder, labels.back(), data);
  enforce_inclusion(builder, header.tree_r, opening.replica,
                    {"tree R", challenge.node, replica, header.comm_r_last});
  enforce_column("tree C", challenge.node, labels, opening.column.path);
}

}  // namespace

Opening Opening::blank(const SectorSize& size) {
  const Column column{std::vector<Fr>(size.layers), MerkleProof::blank(size.tree_r())};
  Opening opening{MerkleProof::blank(size.tree_d()), column.path, column};
  opening.parents.fill(column);
  // In a sector without data, all paths of tree D have these values. A derived key depends on them.
  Fr node;
  for (Fr& sibling : opening.data.siblings) {
    sibling = node;
    node = r1cs::hash_children(r1cs::TreeHash::kSha256, std::array{node, node});
  }
  return opening;
}

// StackedCircuit::synthesize in proof.rs.
void describe(Builder& builder, const Seal& seal, uint32_t partition,
              std::span<const Opening> openings) {
  const Header header = describe_header(builder, seal, partition, openings.front());
  const std::vector<Challenge> challenges = seal.challenges(partition);
  const auto challenge = [&](Builder& section, size_t i) {
    describe_challenge(section, header, challenges[i], openings[i]);
  };
  reject_challenges(builder.finish_with(challenges.size(), r1cs::Sections::kIdentical, challenge),
                    partition);
}

}  // namespace filprove::filecoin::porep
