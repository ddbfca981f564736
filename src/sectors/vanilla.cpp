#include "sectors/vanilla.h"

#include <algorithm>

#include "filecoin/post/entry.h"
#include "filecoin/proof_kind.h"
#include "sectors/sector.h"
#include "sectors/stored_tree.h"
#include "sectors/threads.h"

namespace filprove::sectors {
namespace {

namespace post = filecoin::post;

// The reads are small, so many are under way at once.
constexpr size_t kThreads = 32;

post::SectorProof open_sector(const Shape& shape, const Replica& replica,
                              std::span<const uint64_t> challenges, size_t threads) {
  const SealedFiles files({shape, replica.cache, replica.sealed}, replica.comm_r);
  const StoredTree tree = StoredTree::r(files.shape, files.tree_r, files.replica);
  post::SectorProof proof{replica.number, replica.comm_r, files.roots.comm_c,
                          files.roots.comm_r_last};
  proof.paths.resize(challenges.size());
  on_threads(challenges.size(), threads,
             [&](size_t i) { proof.paths[i] = tree.open(challenges[i]); });
  return proof;
}

}  // namespace

VanillaProofs read_vanilla_proofs(const filecoin::Request& post, std::vector<Replica> replicas,
                                  Work& work) {
  const filecoin::CircuitId id = post::circuit_of(post);
  const post::Layout layout(id);
  const Fr randomness = filecoin::element_field(post.randomness, "the randomness");
  // Damocles repeats a good sector in place of each that it skips, and the chain counts it once.
  std::ranges::stable_sort(replicas, {}, &Replica::number);
  replicas.erase(std::ranges::unique(replicas, {}, &Replica::number).begin(), replicas.end());
  if (replicas.empty()) fail(Fault::kInput, "the PoSt has no sectors");
  if (post.kind == filecoin::Kind::kWinningPost && replicas.size() > 1) {
    fail(Fault::kInput, "a WinningPoSt has one sector, not ", replicas.size());
  }

  VanillaProofs result;
  for (size_t first = 0; first < replicas.size(); first += layout.sectors()) {
    filecoin::Request& partition = result.partitions.emplace_back(post);
    partition.partition_index = first / layout.sectors();
    partition.vanilla_proofs.resize(std::min<size_t>(layout.sectors(), replicas.size() - first));
  }
  const Shape shape = Shape::of_bytes(id.sector_bytes);
  const size_t threads_each = std::max<size_t>(kThreads / replicas.size(), 1);
  std::vector<std::string> causes(replicas.size());
  on_threads(replicas.size(), kThreads, [&](size_t i) {
    work.checkpoint();
    filecoin::Request& partition = result.partitions[i / layout.sectors()];
    const size_t position = i % layout.sectors();
    const std::vector<uint64_t> challenges = post::derive_challenges(
        layout, randomness, replicas[i].number, post::first_challenge(partition, layout, position));
    try {
      partition.vanilla_proofs[position] =
          post::write_entry(open_sector(shape, replicas[i], challenges, threads_each), layout);
    } catch (const Error& error) {
      if (error.fault() != Fault::kInput) throw;
      causes[i] = error.what();
    }
  });
  for (size_t i = 0; i < replicas.size(); ++i) {
    if (!causes[i].empty()) result.faults[replicas[i].number] = causes[i];
  }
  if (!result.faults.empty()) result.partitions.clear();
  return result;
}

}  // namespace filprove::sectors
