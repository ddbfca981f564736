// PoRep requests: reading them, and samples.
#include <tbb/parallel_for_each.h>

#include "filecoin/limits.h"
#include "filecoin/porep/c1.h"
#include "filecoin/proof_kind.h"
#include "filecoin/sample_tree.h"
#include "math/sha256.h"

namespace filprove::filecoin::porep {
namespace {

// The C1 says which proof type it is. Some clients leave the request's field at 0, so that field
// only serves to refuse an unsupported type before anything is read.
C1 read_request(const Request& request) {
  std::ignore = SealType(request.registered_proof);
  if (request.vanilla_proof.size() > kMaxC1Bytes) {
    fail(Fault::kInput, "the C1 has ", request.vanilla_proof.size(), " bytes, past the limit of ",
         kMaxC1Bytes);
  }
  C1 c1 = read_c1(Envelope::read(request.vanilla_proof).inner);
  c1.seal.type.size().confirm(request.sector_size);
  c1.seal.miner = request.miner_id;
  c1.seal.sector = request.sector_number;
  if (c1.seal.replica_id() != c1.replica_id) {
    fail(Fault::kInput, "wrong miner or sector: the C1's replica_id is not that of miner ",
         request.miner_id, ", sector ", request.sector_number, " with the C1's ticket and comm_d");
  }
  return c1;
}

class PorepStatement final : public Statement {
 public:
  explicit PorepStatement(const Request& request) : c1_(read_request(request)) {}

  [[nodiscard]] CircuitId circuit_id() const override {
    return {Kind::kPorep, c1_.seal.type.size().bytes};
  }
  [[nodiscard]] uint64_t miner() const override { return c1_.seal.miner; }
  [[nodiscard]] std::vector<uint64_t> sectors() const override { return {c1_.seal.sector}; }

  [[nodiscard]] std::vector<Fr> public_inputs(uint32_t partition) const override {
    return c1_.seal.public_inputs(partition);
  }

  [[nodiscard]] r1cs::Witness witness(uint32_t partition, Work& work) const override {
    return r1cs::fill(*compiled_circuit(circuit_id()), work, [&](r1cs::Builder& builder) {
      describe(builder, c1_.seal, partition, c1_.partition(partition));
    });
  }

 private:
  C1 c1_;
};

using Columns = std::map<uint64_t, std::vector<Fr>>;

Fr label_of(const Fr& replica_id, const Challenge& challenge, uint32_t layer,
            const Columns& columns) {
  Sha256 hash;
  hash.add(replica_id).add_big_endian(layer + 1).add_big_endian(challenge.node);
  hash.add(std::array<uint8_t, 20>{});
  for (size_t i = 0; i < kLabelParents; ++i) {
    const size_t parent = i % parents_in_layer(layer);
    hash.add(columns.at(challenge.parents[parent])[parent_layer(parent, layer)]);
  }
  return hash.finish_as_element();
}

// Nothing checks a parent's own labels, so they are random, unless it is challenged too.
Columns sample_columns(const Seal& seal, std::vector<Challenge> challenges, SampleRandom& random) {
  const uint32_t layers = seal.type.size().layers;
  Columns columns;
  for (const Challenge& challenge : challenges) {
    columns[challenge.node];
    for (const uint64_t parent : challenge.parents) columns[parent];
  }
  for (auto& [node, labels] : columns) {
    while (labels.size() < layers) labels.push_back(random.element());
  }
  std::ranges::sort(challenges, {}, &Challenge::node);
  const Fr replica_id = seal.replica_id();
  for (uint32_t layer = 0; layer < layers; ++layer) {
    for (const Challenge& challenge : challenges) {
      columns[challenge.node][layer] = label_of(replica_id, challenge, layer, columns);
    }
  }
  return columns;
}

SampleTree::Nodes hash_columns(const Columns& columns) {
  SampleTree::Nodes hashes;
  for (const auto& [node, labels] : columns) hashes[node];
  tbb::parallel_for_each(hashes, [&](auto& entry) {
    entry.second = r1cs::hash_children(r1cs::TreeHash::kPoseidon, columns.at(entry.first));
  });
  return hashes;
}

// Interactive challenges depend on comm_d but not on comm_r. So the data is periodic, and trees C
// and R are made up afterwards around the nodes that get opened.
Request sample(CircuitId id, uint64_t seed, bool has_data, Work& work) {
  const SectorSize& size = SectorSize::of_bytes(id.sector_bytes);
  SampleRandom random(seed);
  // Bits from all over the index, so that the two children of a node differ at many levels.
  const uint64_t data_mask = has_data ? 0x4924924f & (size.nodes() - 1) : 0;
  const SampleTree data(
      size.tree_d(), data_mask,
      has_data ? SampleTree::periodic_leaves(data_mask, random) : SampleTree::Nodes{{0, Fr()}},
      random);
  Seal seal{.type = SealType(kSectorSizes.size() + size.ordinal),
            .miner = kSampleMiner,
            .sector = random.sector_number(),
            .ticket = random.element().to_bytes(),
            .seed = random.element().to_bytes(),
            .comm_d = data.root()};
  std::vector<Challenge> challenges;
  for (uint32_t partition = 0; partition < size.porep_partitions; ++partition) {
    std::ranges::copy(seal.challenges(partition), std::back_inserter(challenges));
  }

  const Columns columns = sample_columns(seal, challenges, random);
  work.checkpoint();
  const SampleTree tree_c(size.tree_r(), SampleTree::kSparse, hash_columns(columns), random);
  SampleTree::Nodes replica;
  for (const auto& [node, parents] : challenges) {
    replica[node] = columns.at(node).back() + data.node(0, node);
  }
  const SampleTree tree_r(size.tree_r(), SampleTree::kSparse, std::move(replica), random);
  seal.comm_r = replica_commitment(tree_c.root(), tree_r.root());
  work.checkpoint();

  C1 c1{seal, seal.replica_id()};
  const auto open_column = [&](uint64_t at) { return Column{columns.at(at), tree_c.open(at)}; };
  for (const auto& [node, parents] : challenges) {
    c1.openings.push_back({data.open(node), tree_r.open(node), open_column(node)});
    std::ranges::transform(parents, c1.openings.back().parents.begin(), open_column);
  }
  return {.kind = Kind::kPorep,
          .sector_size = size.bytes,
          .registered_proof = seal.type.number(),
          .vanilla_proof = write_envelope(write_c1(c1), seal.sector, size),
          .sector_number = seal.sector,
          .miner_id = seal.miner};
}

void describe_blank(r1cs::Builder& builder, CircuitId id) {
  const SectorSize& size = SectorSize::of_bytes(id.sector_bytes);
  describe(builder, {SealType(size.ordinal)}, 0,
           std::vector(size.porep_challenges, Opening::blank(size)));
}

}  // namespace
}  // namespace filprove::filecoin::porep

namespace filprove::filecoin {

const ProofKind kPorepKind = {
    .partitions =
        [](CircuitId id) { return SectorSize::of_bytes(id.sector_bytes).porep_partitions; },
    .describe = porep::describe_blank,
    .parse = parse_as<porep::PorepStatement>,
    .sample = [](CircuitId id, uint64_t seed,
                 Work& work) { return porep::sample(id, seed, /*has_data=*/true, work); },
};

Request make_sample_without_data(CircuitId id, uint64_t seed, Work& work) {
  if (id.kind != Kind::kPorep) {
    fail(Fault::kUsage, "--no-data is for a PoRep, and not for ", id.name());
  }
  return porep::sample(id, seed, /*has_data=*/false, work);
}

}  // namespace filprove::filecoin
