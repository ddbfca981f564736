// The names and digests of the published parameter files.
#include <algorithm>

#include "filecoin/circuit_id.h"
#include "filecoin/merkle_proof.h"
#include "filecoin/post/circuit.h"
#include "filecoin/sector.h"
#include "math/sha256.h"

namespace filprove::filecoin {
namespace {

// Of the .params and the .vk file, in the order of all_circuits(), from rust-fil-proofs'
// parameters.json.
constexpr std::array<std::array<std::string_view, 2>, 20> kDigests = {{
    {"434fb1338ecfaf0f59256f30dde4968f", "dc1ade9929ade1708238f155343044ac"},
    {"09e612e4eeb7a0eb95679a88404f960c", "b687beb9adbd9dabe265a7e3620813e4"},
    {"6c77597eb91ab936c1cef4cf19eba1b3", "065179da19fbe515507267677f02823e"},
    {"6a388072a518cf46ebd661f5cc46900a", "0c7b4aac1c40fdb7eb82bc355b41addf"},
    {"1801f8a6e1b00bceb00cc27314bb5ce3", "a89884252c04c298d0b3c81bfd884164"},
    {"311f92a3e75036ced01b1c0025f1fa0c", "eadad9784969890d30f2749708c79771"},
    {"5aedd2cf3e5c0a15623d56a1b43110ad", "abd80269054d391a734febdac0d2e687"},
    {"c3ad7bb549470b82ad52ed070aebb4f4", "994c5b7d450ca9da348c910689f2dc7f"},
    {"1b3cfd761a961543f9eb273e435a06a2", "3a6941983754737fde880d29c7094905"},
    {"1a392e7b759fb18e036c7559b5ece816", "80e366df2f1011953c2d01c7b7c9ee8e"},
    {"7610b9f82bfc88405b7a832b651ce2f6", "0e0958009936b9d5e515ec97b8cb792d"},
    {"c49499bb76a0762884896f9683403f55", "34d4feeacd9abf788d69ef1bb4d8fd00"},
    {"1a7d4a9c8a502a497ed92a54366af33f", "4dae975de4f011f101f5a2f86d1daaba"},
    {"2cf49eb26f1fee94c85781a390ddb4c8", "0f8ec542485568fa3468c066e9fed82b"},
    {"3810b7780ac0e299b22ae70f1f94c9bc", "59d2bf1857adc59a4f08fcf2afaa916b"},
    {"82c88066be968bb550a05e30ff6c2413", "ffd79788d614d27919ae5bd2d94eacb6"},
    {"700171ecf7334e3199437c930676af82", "79ebb55f56fda427743e35053edad8fc"},
    {"827359440349fe8f5a016e7598993b79", "bd2cd62f65c1ab84f19ca27e97b7c731"},
    {"d84f79a16fe40e9e25a36e2107bb1ba0", "fc02943678dd119e69e7fab8420e8819"},
    {"2170a91ad5bae22ea61f2ea766630322", "6d3789148fb6466d07ee1e24d6292fd6"},
}};

std::string tree_name(const SectorSize& size) {
  constexpr std::array<std::string_view, 3> kArities = {"8-0-0", "8-8-0", "8-8-2"};
  const r1cs::TreeShape tree = size.tree_r();
  return concat("merkletree-poseidon_hasher-", kArities.at(path_parts(tree).size() - 1));
}

// A name ends in the hash of a description of the circuit's settings, whose spacing is fixed.
std::string file_stem(CircuitId id) {
  const SectorSize& size = SectorSize::of_bytes(id.sector_bytes);
  const std::string tree = tree_name(size);
  const auto stem = [](const std::string& prefix, const auto&... settings) {
    return concat("v28-", prefix, '-', Sha256().add(concat(settings...)).finish_as_hex());
  };
  if (id.kind == Kind::kPorep) {
    return stem("stacked-proof-of-replication-" + tree + "-sha256_hasher",
                "layered_drgporep::PublicParams{ graph: stacked_graph::StackedGraph{"
                "expansion_degree: 8 base_graph: drgraph::BucketGraph{size: ",
                size.nodes(), "; degree: 6; hasher: poseidon_hasher} }, ",
                "challenges: LayerChallenges { layers: ", size.layers,
                ", max_count: ", size.porep_challenges, " }, tree: ", tree, " }");
  }
  if (id.kind == Kind::kSnap) {
    return stem("empty-sector-update-" + tree,
                "empty_sector_update::PublicParams{ sector_nodes: ", size.nodes(), " }");
  }
  const post::Layout layout(id);
  return stem("proof-of-spacetime-fallback-" + tree,
              "FallbackPoSt::PublicParams{sector_size: ", size.bytes,
              ", challenge_count: ", layout.challenges, ", sector_count: ", layout.slots, "}");
}

}  // namespace

OfficialKey official_key(CircuitId id) {
  const std::string stem = file_stem(id);
  const std::span<const CircuitId> ids = all_circuits();
  const auto& [params, vk] = kDigests.at(std::ranges::find(ids, id) - ids.begin());
  return {stem + ".params", stem + ".vk", params, vk};
}

}  // namespace filprove::filecoin
