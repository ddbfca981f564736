// Comments name the function of the crate storage-proofs-porep 19.1, under stacked/, whose result
// each of ours must equal.
#include "filecoin/porep/seal.h"

#include <sodium.h>

#include <algorithm>

#include "filecoin/excerpt.h"
#include "filecoin/porep/graph.h"
#include "math/sha256.h"

namespace filprove::filecoin::porep {
namespace {

constexpr std::array<std::string_view, 4> kFamilyNames = {"V1", "V1_1", "V1_1_Feat_SyntheticPoRep",
                                                          "V1_2_Feat_NonInteractivePoRep"};
constexpr uint64_t kFirstNonInteractive = 15;
constexpr uint64_t kEndOfTypes = 20;
constexpr uint64_t kMaxSyntheticChallenges = 1 << 18;

std::string type_name(uint64_t number) {
  return concat("StackedDrg", SectorSize::of_proof_type(number).name,
                kFamilyNames.at(number / kSectorSizes.size()));
}

// Reduces a little-endian number to a node from 1 to nodes - 1.
uint64_t to_node(const Bytes32& bytes, uint64_t nodes) {
  uint64_t remainder = 0;
  for (size_t i = bytes.size(); i-- > 0;) remainder = (remainder << 8 | bytes[i]) % (nodes - 1);
  return remainder + 1;
}

// A ChaCha20 stream, read as an array, whose key is a keyed BLAKE2b hash of two values.
class SyntheticStream {
 public:
  SyntheticStream(std::string_view purpose, const Bytes32& first, const Bytes32& second) {
    const std::string hash_key = concat("filecoin.io|PoRep|1|Synthetic|1|", purpose);
    const auto both = std::bit_cast<std::array<uint8_t, 64>>(std::array{first, second});
    crypto_generichash_blake2b(key_.data(), key_.size(), both.data(), both.size(),
                               reinterpret_cast<const uint8_t*>(hash_key.data()), hash_key.size());
  }

  template <class Item>
  [[nodiscard]] Item at(uint64_t index) const {
    constexpr std::array<uint8_t, 12> kNonce = {"synth-porep"};
    std::array<uint8_t, 64> block{};
    const uint64_t offset = index * sizeof(Item);
    crypto_stream_chacha20_ietf_xor_ic(block.data(), block.data(), block.size(), kNonce.data(),
                                       offset / block.size(), key_.data());
    return std::bit_cast<std::array<Item, 64 / sizeof(Item)>>(block)[index % (64 / sizeof(Item))];
  }

 private:
  Bytes32 key_{};
};

// InteractiveChallenges::derive and SynthChallenges::derive in vanilla/challenges.rs, for one
// challenge. `number` counts through all partitions.
uint64_t challenged_node(const Seal& seal, const Bytes32& replica_id, uint32_t number) {
  const uint64_t nodes = seal.type.size().nodes();
  if (seal.type.family() != SealType::Family::kSynthetic) {
    return to_node(Sha256().add(replica_id).add(seal.seed).add_little_endian(number).finish(),
                   nodes);
  }
  // The seed picks among challenges that were fixed when the sector was sealed.
  const uint64_t pick = SyntheticStream("Selection", replica_id, seal.seed).at<uint32_t>(number) %
                        std::min(nodes, kMaxSyntheticChallenges);
  return to_node(
      SyntheticStream("Generation", replica_id, seal.comm_r.to_bytes()).at<Bytes32>(pick), nodes);
}

}  // namespace

Bytes32 prover_id(uint64_t miner) {
  Bytes32 id{};
  for (size_t i = 0; miner != 0; ++i, miner >>= 7)
    id[i] = (miner & 0x7f) | (miner > 0x7f ? 0x80 : 0);
  return id;
}

SealType::SealType(uint64_t number) : number_(number) {
  if (number >= kEndOfTypes) {
    fail(Fault::kInput, "proof type ", number, " is not one of PoRep; types 0 to 14 are supported");
  }
  if (number >= kFirstNonInteractive) {
    fail(Fault::kInput, "proof type ", number, " (", type_name(number),
         ") is non-interactive PoRep, which is not supported; types 0 to 14 are");
  }
}

SealType SealType::from_name(std::string_view name) {
  for (uint64_t number = 0; number < kEndOfTypes; ++number) {
    if (type_name(number) == name) return SealType(number);
  }
  fail(Fault::kInput, "the C1 has the unknown registered_proof ", excerpt(name));
}

std::string SealType::name() const { return type_name(number_); }

// generate_replica_id in vanilla/params.rs.
Fr Seal::replica_id() const {
  return Sha256()
      .add(prover_id(miner))
      .add_big_endian(sector)
      .add(ticket)
      .add(comm_d)
      .add(porep_id(type))
      .finish_as_element();
}

std::vector<Challenge> Seal::challenges(uint32_t partition) const {
  const Graph graph(type);
  const Bytes32 id = replica_id().to_bytes();
  const uint32_t count = type.size().porep_challenges;
  std::vector<Challenge> all;
  for (uint32_t i = 0; i < count; ++i) {
    const uint64_t node = challenged_node(*this, id, (partition * count) + i);
    all.push_back({node, graph.parents(node)});
  }
  return all;
}

// StackedCompound::generate_public_inputs in circuit/proof.rs.
// A challenge's node is an input four times: for tree D, for the labels, for tree R and for tree C.
std::vector<Fr> Seal::public_inputs(uint32_t partition) const {
  std::vector<Fr> inputs = {replica_id(), comm_d, comm_r};
  for (const Challenge& challenge : challenges(partition)) {
    inputs.emplace_back(challenge.node);
    for (const uint64_t parent : challenge.parents) inputs.emplace_back(parent);
    inputs.insert(inputs.end(), 3, Fr(challenge.node));
  }
  return inputs;
}

}  // namespace filprove::filecoin::porep
