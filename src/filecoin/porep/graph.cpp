#include "filecoin/porep/graph.h"

#include <sodium.h>

#include <algorithm>
#include <bit>

#include "math/sha256.h"

namespace filprove::filecoin::porep {
namespace {

constexpr uint64_t kExpanderParents = kParents - kDrgParents;
constexpr size_t kFeistelRounds = 3;

// The start of a ChaCha stream of eight rounds with a zero nonce, which libsodium does not offer.
std::array<uint64_t, 16> chacha8(const std::array<uint32_t, 8>& key) {
  std::array<std::array<uint32_t, 16>, 2> blocks{};
  for (uint32_t counter = 0; counter < blocks.size(); ++counter) {
    std::array<uint32_t, 16> start = {0x61707865, 0x3320646e, 0x79622d32, 0x6b206574};
    std::ranges::copy(key, start.begin() + 4);
    start[12] = counter;
    auto& x = blocks[counter] = start;
    const auto half_step = [&](unsigned sum, unsigned addend, unsigned target, int rotation) {
      x[sum] += x[addend];
      x[target] = std::rotl(x[target] ^ x[sum], rotation);
    };
    for (unsigned round = 0; round < 8; ++round) {
      const unsigned slant = round % 2;  // columns, then diagonals
      for (unsigned a = 0; a < 4; ++a) {
        const auto in_row = [&](unsigned row) { return (4 * row) + ((a + (slant * row)) % 4); };
        half_step(a, in_row(1), in_row(3), 16);
        half_step(in_row(2), in_row(3), in_row(1), 12);
        half_step(a, in_row(1), in_row(3), 8);
        half_step(in_row(2), in_row(3), in_row(1), 7);
      }
    }
    for (size_t i = 0; i < x.size(); ++i) x[i] += start[i];
  }
  return std::bit_cast<std::array<uint64_t, 16>>(blocks);
}

// BLAKE2b-512 of both numbers, big-endian throughout.
uint64_t feistel_hash(uint64_t half, uint64_t key) {
  const auto message = std::bit_cast<std::array<uint8_t, 16>>(
      std::array{__builtin_bswap64(half), __builtin_bswap64(key)});
  std::array<uint8_t, 64> digest{};
  crypto_generichash_blake2b(digest.data(), digest.size(), message.data(), message.size(), nullptr,
                             0);
  return __builtin_bswap64(std::bit_cast<std::array<uint64_t, 8>>(digest)[0]);
}

template <class Words>
Words seed_for(std::string_view purpose, SealType type) {
  return std::bit_cast<Words>(Sha256().add(purpose).add(porep_id(type)).finish());
}

}  // namespace

// Must equal RegisteredSealProof::porep_id of filecoin-proofs-api.
Bytes32 porep_id(SealType type) { return std::bit_cast<Bytes32>(Fr::Limbs{type.number()}); }

Graph::Graph(SealType type)
    : nodes_(type.size().nodes()),
      is_v1_(type.family() == SealType::Family::kV1),
      drg_key_(seed_for<decltype(drg_key_)>("Filecoin_DRSample", type)),
      feistel_keys_(seed_for<decltype(feistel_keys_)>("Filecoin_Feistel", type)) {}

// Bucket sampling. Each node stands for five in a larger graph. There a parent is drawn by picking
// a power of two and then a distance between it and its half. The sixth parent is the node before.
// Must equal BucketGraph::parents of storage-proofs-core.
std::array<uint64_t, kDrgParents> Graph::drg_parents(uint64_t node) const {
  constexpr uint64_t kSampled = kDrgParents - 1;
  std::array<uint64_t, kDrgParents> parents{};
  if (node < 2) return parents;

  std::array<uint32_t, 8> key = drg_key_;
  key.back() = node;
  const std::array<uint64_t, 16> random = chacha8(key);
  const uint64_t position = node * kSampled;
  const uint64_t buckets = std::bit_width(position - 1);
  parents.fill(node - 1);
  for (size_t i = 0; i < kSampled; ++i) {
    const uint64_t farthest = std::min(position, uint64_t{2} << (random[2 * i] % buckets));
    const uint64_t nearest = std::max(farthest / 2, uint64_t{2});
    const uint64_t distance = nearest + (random[(2 * i) + 1] % (farthest - nearest + 1));
    parents[is_v1_ ? i : i + 1] = (position - distance) / kSampled;
  }
  return parents;
}

// A Feistel network over an even number of bits, applied until the result is an edge again.
// Must equal crypto::feistel::permute of storage-proofs-core.
uint64_t Graph::permute_edge(uint64_t edge) const {
  const uint64_t edges = nodes_ * kExpanderParents;
  const unsigned half_bits = (std::countr_zero(edges) + 1) / 2;
  const uint64_t half_mask = (uint64_t{1} << half_bits) - 1;
  for (;;) {
    for (size_t round = 0; round < kFeistelRounds; ++round) {
      const uint64_t low = edge & half_mask;
      edge = low << half_bits |
             ((edge >> half_bits) ^ (feistel_hash(low, feistel_keys_[round]) & half_mask));
    }
    if (edge < edges) return edge;
  }
}

// Must equal StackedGraph::parents of storage-proofs-porep.
std::array<uint64_t, kParents> Graph::parents(uint64_t node) const {
  std::array<uint64_t, kParents> all{};
  std::ranges::copy(drg_parents(node), all.begin());
  for (uint64_t i = 0; i < kExpanderParents; ++i) {
    const uint64_t edge = permute_edge((node * kExpanderParents) + i);
    // V1 drops the edge's high bits first, which changes the graph at 32 and 64 GiB.
    all[kDrgParents + i] = (is_v1_ ? edge & UINT32_MAX : edge) / kExpanderParents;
  }
  return all;
}

}  // namespace filprove::filecoin::porep
