#include "sectors/spot_check.h"

#include "math/poseidon.h"
#include "sectors/stored_tree.h"
#include "sectors/threads.h"
#include "sectors/tree_d.h"

namespace filprove::sectors {
namespace {

// The reads are small, so many are under way at once.
constexpr size_t kThreads = 32;

// What was just written can be wrong only through this machine's fault.
Fr written_leaf(const StoredTree& tree, uint64_t leaf) {
  try {
    return tree.open(leaf).leaf;
  } catch (const Error& error) {
    fail(Fault::kMachine,
         "the new trees failed their check, so suspect the card, memory or disk: ", error.what());
  }
}

void require_equal(const Fr& written, const Fr& expected, const NodeFile& file, uint64_t leaf) {
  if (written == expected) return;
  fail(Fault::kMachine,
       "the new trees failed their check, so suspect the card, memory or disk: ", file.name(),
       " has a wrong value for node ", leaf);
}

}  // namespace

Roots spot_check(const Job& job, const Encoding& encoding, uint64_t stride, Work& work) {
  const ScopedSpan span(work, Phase::kVerify);
  const StoredTree tree_r = StoredTree::r(job.shape, job.tree_r, job.replica);
  std::optional<StoredTree> tree_c;
  if (job.task == Job::Task::kSeal) tree_c = StoredTree::c(job.shape, job.tree_c);

  on_threads(job.shape.nodes / stride, kThreads, [&](size_t i) {
    lower_priority();
    work.checkpoint();
    const uint64_t leaf = (i * stride) + (Fr::random().to_limbs()[0] % stride);
    const Fr sealed = written_leaf(tree_r, leaf);
    if (job.task == Job::Task::kTreeR) return;

    check_tree_d_path(job.shape, job.tree_d, leaf);
    std::vector<Fr> column;
    for (const NodeFile& layer : job.layers) column.push_back(layer.element(leaf));
    const Node key = column.back().to_limbs();
    Node data = job.tree_d.element(leaf).to_limbs();
    encoding.apply(leaf, {&key, 1}, {&data, 1});
    require_equal(sealed, Fr::from_limbs(data), job.replica, leaf);
    if (!tree_c) return;
    require_equal(written_leaf(*tree_c, leaf), Poseidon::of_arity(column.size()).hash(column),
                  job.tree_c[leaf / job.shape.base_leaves()], leaf);
  });
  return {.comm_c = tree_c ? tree_c->root() : Fr(), .comm_r_last = tree_r.root()};
}

}  // namespace filprove::sectors
