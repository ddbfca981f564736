// SnapDeals requests: reading them, and samples.
#include <tbb/parallel_for.h>

#include "filecoin/bincode.h"
#include "filecoin/proof_kind.h"
#include "filecoin/sample_tree.h"
#include "filecoin/snap/circuit.h"

namespace filprove::filecoin::snap {
namespace {

PartitionProof read_entry(std::string_view bytes, const Layout& layout) {
  BincodeReader reader(bytes);
  PartitionProof proof = PartitionProof::blank(layout);
  proof.comm_c = reader.element();
  reader.list_of(proof.apex_leaves.size(), "apex leaves");
  for (Fr& leaf : proof.apex_leaves) leaf = reader.element();
  reader.list_of(proof.challenges.size(), "challenges");
  for (ChallengeProof& challenge : proof.challenges) {
    challenge = {reader.merkle_proof(layout.tree_r), reader.merkle_proof(layout.tree_d),
                 reader.merkle_proof(layout.tree_r)};
  }
  reader.end();
  return proof;
}

std::string write_entry(const PartitionProof& proof, const Layout& layout) {
  BincodeWriter writer;
  writer.element(proof.comm_c);
  writer.integer(proof.apex_leaves.size());
  for (const Fr& leaf : proof.apex_leaves) writer.element(leaf);
  writer.integer(proof.challenges.size());
  for (const ChallengeProof& challenge : proof.challenges) {
    writer.merkle_proof(layout.tree_r, challenge.old_replica);
    writer.merkle_proof(layout.tree_d, challenge.data);
    writer.merkle_proof(layout.tree_r, challenge.new_replica);
  }
  return std::move(writer).finish();
}

const SectorSize& size_of(const Request& request) {
  if (request.registered_proof >= kSectorSizes.size()) {
    fail(Fault::kInput, "proof type ", request.registered_proof,
         " is not one of SnapDeals, which has types 0 to 4");
  }
  const SectorSize& size = SectorSize::of_proof_type(request.registered_proof);
  size.confirm(request.sector_size);
  if (request.vanilla_proofs.size() != size.snap_partitions) {
    fail(Fault::kInput, "the request has ", request.vanilla_proofs.size(),
         " vanilla proofs, but a ", size.name, " SnapDeals proof needs ", size.snap_partitions,
         ", one for each partition");
  }
  return size;
}

class SnapStatement final : public Statement {
 public:
  explicit SnapStatement(const Request& request)
      : miner_(request.miner_id),
        sector_(request.sector_number),
        layout_(size_of(request)),
        commitments_{element_field(request.comm_r_old, "comm_r_old"),
                     element_field(request.comm_d_new, "comm_d_new"),
                     element_field(request.comm_r_new, "comm_r_new")} {
    for (const std::string& bytes : request.vanilla_proofs) {
      try {
        partitions_.push_back(read_entry(bytes, layout_));
      } catch (const Error& error) {
        fail(error.fault(), "partition ", partitions_.size(), ": ", error.what());
      }
    }
  }

  [[nodiscard]] CircuitId circuit_id() const override { return {Kind::kSnap, layout_.size->bytes}; }
  [[nodiscard]] uint64_t miner() const override { return miner_; }
  [[nodiscard]] std::vector<uint64_t> sectors() const override { return {sector_}; }

  [[nodiscard]] std::vector<Fr> public_inputs(uint32_t partition) const override {
    return snap::public_inputs(layout_, commitments_, partition);
  }

  [[nodiscard]] r1cs::Witness witness(uint32_t partition, Work& work) const override {
    return r1cs::fill(*compiled_circuit(circuit_id()), work, [&](r1cs::Builder& builder) {
      describe(builder, layout_, commitments_, partition, partitions_.at(partition));
    });
  }

 private:
  uint64_t miner_;
  uint64_t sector_;
  Layout layout_;
  Commitments commitments_;
  std::vector<PartitionProof> partitions_;
};

uint64_t challenged_node(const Layout& layout, const Fr& comm_r_new, uint64_t partition,
                         unsigned number) {
  const Fr counter((partition * layout.digests()) + (number / layout.challenges_per_digest()));
  const r1cs::Bits digest{.value =
                              randomness_hash().hash(std::array{comm_r_new, counter}).to_limbs()};
  const unsigned first_bit = number % layout.challenges_per_digest() * layout.random_bits();
  return r1cs::integer_of(digest.slice(first_bit, layout.random_bits())) |
         partition << layout.random_bits();
}

// The challenges depend on the new replica, so its whole tree must exist first. With periodic data
// and a periodic old replica, the new one is periodic too in each region that shares a rho.
Request sample(CircuitId id, uint64_t seed, Work& work) {
  const Layout layout(SectorSize::of_bytes(id.sector_bytes));
  const unsigned region_shift = layout.size->index_bits() - layout.rho_bits();
  constexpr uint64_t kPeriodMask = 7;
  const uint64_t mask = ((layout.size->nodes() - 1) >> region_shift << region_shift) | kPeriodMask;

  SampleRandom random(seed);
  const Fr comm_c = random.element();
  const SampleTree old_replica(layout.tree_r, kPeriodMask,
                               SampleTree::periodic_leaves(kPeriodMask, random), random);
  SampleTree::Nodes leaves = SampleTree::periodic_leaves(mask, random);
  const SampleTree data(layout.tree_d, mask, leaves, random);
  const Fr comm_r_old = replica_commitment(comm_c, old_replica.root());
  work.checkpoint();

  const Fr phi = randomness_hash().hash(std::array{data.root(), comm_r_old});
  Fr rho;
  for (auto& [index, leaf] : leaves) {
    if ((index & kPeriodMask) == 0) {
      rho = randomness_hash().hash(std::array{phi, Fr(index >> region_shift)});
    }
    leaf = old_replica.node(0, index) + (leaf * rho);
  }
  const SampleTree new_replica(layout.tree_r, mask, std::move(leaves), random);
  const Fr comm_r_new = replica_commitment(comm_c, new_replica.root());
  work.checkpoint();

  std::vector<std::string> entries(layout.size->snap_partitions);
  tbb::parallel_for(uint64_t{0}, uint64_t{entries.size()}, [&](uint64_t partition) {
    PartitionProof proof{.comm_c = comm_c};
    for (uint64_t i = 0; i < uint64_t{1} << layout.apex_bits; ++i) {
      const uint64_t first_leaf = (partition << layout.apex_bits | i) << layout.bits_below_apex();
      proof.apex_leaves.push_back(data.node(layout.bits_below_apex(), first_leaf));
    }
    for (unsigned i = 0; i < layout.size->snap_challenges; ++i) {
      const uint64_t node = challenged_node(layout, comm_r_new, partition, i);
      proof.challenges.push_back({old_replica.open(node), data.open(node), new_replica.open(node)});
    }
    entries[partition] = write_entry(proof, layout);
  });
  return {.kind = Kind::kSnap,
          .sector_size = id.sector_bytes,
          .registered_proof = layout.size->ordinal,
          .vanilla_proofs = std::move(entries),
          .sector_number = random.sector_number(),
          .miner_id = kSampleMiner,
          .comm_r_old = bytes_of(comm_r_old),
          .comm_r_new = bytes_of(comm_r_new),
          .comm_d_new = bytes_of(data.root())};
}

void describe_blank(r1cs::Builder& builder, CircuitId id) {
  const Layout layout(SectorSize::of_bytes(id.sector_bytes));
  describe(builder, layout, {}, 0, PartitionProof::blank(layout));
}

}  // namespace
}  // namespace filprove::filecoin::snap

namespace filprove::filecoin {

const ProofKind kSnapKind = {
    .partitions =
        [](CircuitId id) { return SectorSize::of_bytes(id.sector_bytes).snap_partitions; },
    .describe = snap::describe_blank,
    .parse = parse_as<snap::SnapStatement>,
    .sample = snap::sample,
};

}  // namespace filprove::filecoin
