#include "filecoin/snap/circuit.h"

#include "filecoin/proof_kind.h"
#include "r1cs/poseidon_gadget.h"

namespace filprove::filecoin::snap {
namespace {

using r1cs::Bit;
using r1cs::Builder;
using r1cs::kOne;
using r1cs::Num;
using r1cs::Row;
using r1cs::term;
using r1cs::TreeHash;

Fr partition_and_choice(const Layout& layout, uint32_t partition) {
  return Fr(partition | (uint64_t{1} << layout.chosen << layout.partition_bits));
}

Num hash_pair(Builder& builder, const Num& a, const Num& b) {
  return r1cs::poseidon(builder, randomness_hash(), std::array{a, b});
}

// What all challenges of a partition share.
struct Header {
  std::vector<Bit> partition_bits;
  std::vector<Bit> choice_bits;
  Num phi;
  Num old_root;
  Num new_root;
  std::vector<Num> apex_leaves;
  std::vector<r1cs::Bits> digests;
};

Num hash_apex(Builder& builder, std::vector<Num> row) {
  for (size_t width = row.size() / 2; width > 0; width /= 2) {
    for (size_t i = 0; i < width; ++i) {
      row[i] = r1cs::hash_children(builder, TreeHash::kSha256, std::span(row).subspan(2 * i, 2));
    }
  }
  return row[0];
}

std::vector<r1cs::Bits> challenge_digests(Builder& builder, const Layout& layout,
                                          const Num& comm_r_new, const Num& partition) {
  const Fr stride(layout.digests());
  std::vector<r1cs::Bits> digests;
  for (uint64_t i = 0; i < layout.digests(); ++i) {
    const Num counter = builder.allocate((partition.value * stride) + Fr(i));
    builder.enforce("challenge counter", [&] {
      return Row{term(partition.variable, stride) + term(kOne, Fr(i)), term(kOne),
                 term(counter.variable)};
    });
    digests.push_back(
        r1cs::unpack(builder, hash_pair(builder, comm_r_new, counter), r1cs::kElementBits));
  }
  return digests;
}

Header describe_header(Builder& builder, const Layout& layout, const Commitments& commitments,
                       uint32_t partition, const PartitionProof& proof) {
  Header header;
  const uint32_t choices = layout.rho_bit_choices.size();
  const r1cs::Bits selector =
      r1cs::unpack(builder, r1cs::allocate_public(builder, partition_and_choice(layout, partition)),
                   layout.partition_bits + choices);
  header.partition_bits = selector.slice(0, layout.partition_bits);
  header.choice_bits = selector.slice(layout.partition_bits, choices);
  const Num partition_number = r1cs::pack(builder, header.partition_bits);

  const Num comm_r_old = r1cs::allocate_public(builder, commitments.comm_r_old);
  const Num comm_d_new = r1cs::allocate_public(builder, commitments.comm_d_new);
  const Num comm_r_new = r1cs::allocate_public(builder, commitments.comm_r_new);
  header.phi = hash_pair(builder, comm_d_new, comm_r_old);

  const ChallengeProof& first = proof.challenges.front();
  const Num comm_c = builder.allocate(proof.comm_c);
  header.old_root = builder.allocate(first.old_replica.root);
  header.new_root = builder.allocate(first.new_replica.root);
  header.apex_leaves = r1cs::allocate_all(builder, proof.apex_leaves);
  const std::vector<Num> above_apex =
      r1cs::allocate_all(builder, std::span(first.data.siblings).last(layout.partition_bits));

  const auto enforce_commitment = [&](const Num& root, const Num& comm_r, std::string_view name) {
    builder.expect(r1cs::enforce_equal(builder, replica_commitment(builder, comm_c, root), comm_r),
                   "partition ", partition, ": ", name,
                   " is not the commitment of the replica that the vanilla proof opens");
  };
  enforce_commitment(header.old_root, comm_r_old, "comm_r_old");
  enforce_commitment(header.new_root, comm_r_new, "comm_r_new");
  builder.expect(first.data.root == comm_d_new.value, "partition ", partition,
                 ": comm_d_new is not the root of the tree D that the vanilla proof opens");

  const Num data_root =
      r1cs::follow_path(builder, {TreeHash::kSha256, layout.partition_bits},
                        hash_apex(builder, header.apex_leaves), header.partition_bits, above_apex);
  builder.expect(r1cs::enforce_equal(builder, data_root, comm_d_new), "partition ", partition,
                 ": the Merkle path of tree D from the apex leaves does not reach comm_d_new; "
                 "it is corrupt, or the vanilla proofs are not in the order of their partitions");

  header.digests = challenge_digests(builder, layout, comm_r_new, partition_number);
  return header;
}

// The high bits of a node, as many as the header's choice says.
Num high_bits(Builder& builder, const Layout& layout, const Header& header,
              std::span<const Bit> node) {
  std::vector<Num> candidates;
  Fr sum;
  for (size_t i = 0; i < layout.rho_bit_choices.size(); ++i) {
    const Bit& chosen = header.choice_bits[i];
    const Num high = r1cs::pack(builder, node.last(layout.rho_bit_choices[i]));
    candidates.push_back(
        r1cs::multiply(builder, high, {chosen.variable, Fr(chosen.value ? 1 : 0)}));
    sum += candidates.back().value;
  }
  const Num selected = builder.allocate(sum);
  builder.enforce("sum", [&] {
    r1cs::Combination all;
    for (const Num& candidate : candidates) all.add(candidate.variable, Fr::one());
    return Row{all, term(kOne), term(selected.variable)};
  });
  return selected;
}

void describe_challenge(Builder& builder, const Layout& layout, const Header& header, size_t number,
                        const ChallengeProof& proof) {
  std::vector<Bit> node = header.digests[number / layout.challenges_per_digest()].slice(
      number % layout.challenges_per_digest() * layout.random_bits(), layout.random_bits());
  node.insert(node.end(), header.partition_bits.begin(), header.partition_bits.end());
  const uint64_t index = r1cs::integer_of(node);

  const Num rho = hash_pair(builder, header.phi, high_bits(builder, layout, header, node));
  const Num old_leaf = builder.allocate(proof.old_replica.leaf);
  const Num data_leaf = builder.allocate(proof.data.leaf);
  const Num new_leaf = r1cs::add(builder, old_leaf, r1cs::multiply(builder, data_leaf, rho));

  const auto follow = [&](const r1cs::TreeShape& tree, const MerkleProof& path,
                          const Inclusion& expected) {
    const auto siblings =
        r1cs::allocate_all(builder, std::span(path.siblings).first(tree.siblings));
    enforce_root(builder, r1cs::follow_path(builder, tree, expected.leaf, node, siblings),
                 expected);
  };
  const Inclusion in_old{"the old tree R", index, old_leaf, header.old_root};
  expect_claim(builder, proof.old_replica, in_old);
  follow(layout.tree_r, proof.old_replica, in_old);

  const Inclusion in_new{"the new tree R", index, new_leaf, header.new_root};
  expect_claim(builder, proof.new_replica, in_new);
  follow(layout.tree_r, proof.new_replica, in_new);

  const Num apex_leaf =
      r1cs::select(builder, header.apex_leaves,
                   std::span(node).subspan(layout.bits_below_apex(), layout.apex_bits));
  follow({TreeHash::kSha256, layout.bits_below_apex()}, proof.data,
         {"tree D", index, data_leaf, apex_leaf});
}

}  // namespace

Layout::Layout(const SectorSize& sector_size)
    : size(&sector_size),
      tree_r(size->tree_r()),
      tree_d(size->tree_d()),
      partition_bits(std::countr_zero(size->snap_partitions)) {
  if (size == kSectorSizes.data()) {  // too few nodes for the usual numbers
    apex_bits = 3;
    rho_bit_choices.fill(1);
    chosen = 0;
  }
}

unsigned Layout::challenges_per_digest() const { return (r1cs::kElementBits - 1) / random_bits(); }

unsigned Layout::digests() const {
  return (size->snap_challenges + challenges_per_digest() - 1) / challenges_per_digest();
}

PartitionProof PartitionProof::blank(const Layout& layout) {
  const MerkleProof replica = MerkleProof::blank(layout.tree_r);
  const ChallengeProof challenge{replica, MerkleProof::blank(layout.tree_d), replica};
  return {Fr(), std::vector<Fr>(size_t{1} << layout.apex_bits),
          std::vector(layout.size->snap_challenges, challenge)};
}

const Poseidon& randomness_hash() {
  static const Poseidon hasher(2, Fr(uint64_t{1} << 40));
  return hasher;
}

void describe(Builder& builder, const Layout& layout, const Commitments& commitments,
              uint32_t partition, const PartitionProof& proof) {
  const Header header = describe_header(builder, layout, commitments, partition, proof);
  const auto challenge = [&](Builder& section, size_t i) {
    describe_challenge(section, layout, header, i, proof.challenges[i]);
  };
  reject_challenges(
      builder.finish_with(proof.challenges.size(), r1cs::Sections::kSameSize, challenge),
      partition);
}

std::vector<Fr> public_inputs(const Layout& layout, const Commitments& commitments,
                              uint32_t partition) {
  return {partition_and_choice(layout, partition), commitments.comm_r_old, commitments.comm_d_new,
          commitments.comm_r_new};
}

}  // namespace filprove::filecoin::snap
