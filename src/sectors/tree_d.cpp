#include "sectors/tree_d.h"

// The EVP interface allocates for each message, which takes longer than hashing one of 64 bytes.
#define OPENSSL_SUPPRESS_DEPRECATED
#include <oneapi/tbb/info.h>
#include <openssl/sha.h>

#include <algorithm>
#include <atomic>

#include "base/error.h"
#include "sectors/threads.h"

namespace filprove::sectors {
namespace {

Node parent_of(const Node& left, const Node& right) {
  const std::array children{left, right};
  Node parent;
  SHA256_CTX context;
  SHA256_Init(&context);
  SHA256_Update(&context, children.data(), sizeof children);
  SHA256_Final(reinterpret_cast<uint8_t*>(parent.data()), &context);
  parent.back() &= UINT64_MAX >> 2;
  return parent;
}

// Replaces a part of row `from` by the part of row `to` above it, and writes each row on the way.
// The row is cut into parts of equal length, and `part` is this one's number.
void climb(const RowLayout& layout, const NodeFile& tree, std::vector<Node>& nodes, uint64_t part,
           uint32_t from, uint32_t to) {
  for (uint32_t row = from + 1; row <= to; ++row) {
    for (size_t i = 0; 2 * i < nodes.size(); ++i)
      nodes[i] = parent_of(nodes[2 * i], nodes[(2 * i) + 1]);
    nodes.resize(nodes.size() / 2);
    tree.write(layout.position(row, part * nodes.size()), nodes);
  }
}

}  // namespace

void build_tree_d(const Shape& shape, const NodeFile& data, const NodeFile& tree, Work& work) {
  constexpr uint64_t kPartLeaves = 1 << 17;
  constexpr uint32_t kPartRows = 10;
  constexpr int kMaxThreads = 64;
  const ScopedSpan span(work, Phase::kTreeD, kAllPartitions, shape.bytes());
  const RowLayout layout = shape.tree_d();
  const uint64_t leaves = std::min(shape.nodes, kPartLeaves);
  const uint32_t rows = std::min(layout.root_row(), kPartRows);
  std::vector<Node> middle(shape.nodes >> rows);
  std::atomic<uint64_t> done = 0;
  const size_t threads = std::min(tbb::info::default_concurrency(), kMaxThreads);
  on_threads(shape.nodes / leaves, threads, [&](size_t part) {
    lower_priority();
    work.checkpoint();
    std::vector<Node> nodes(leaves);
    data.read_elements(part * leaves, nodes);
    tree.write(part * leaves, nodes);
    climb(layout, tree, nodes, part, 0, rows);
    std::ranges::copy(nodes, &middle[part * nodes.size()]);
    work.progress("tree D", done += leaves, shape.nodes);
  });
  climb(layout, tree, middle, 0, rows, layout.root_row());
  tree.flush();
}

void check_tree_d_path(const Shape& shape, const NodeFile& tree, uint64_t leaf) {
  const RowLayout layout = shape.tree_d();
  Node node;
  tree.read(leaf, {&node, 1});
  for (uint32_t row = 0; row < layout.root_row(); ++row) {
    Node sibling;
    tree.read(layout.position(row, (leaf >> row) ^ 1), {&sibling, 1});
    node = (leaf >> row) % 2 == 0 ? parent_of(node, sibling) : parent_of(sibling, node);
  }
  if (Fr::from_limbs(node) == tree.element(layout.nodes() - 1)) return;
  fail_file(Fault::kInput, tree.name(), " is damaged: the path from the data at byte ",
            leaf * sizeof(Node), " does not reach its root");
}

Fr data_commitment(const Shape& shape, std::span<const DataPiece> pieces) {
  const uint32_t height = shape.tree_d().root_row();
  std::vector<Node> zeros(1);  // the roots of empty subtrees, by height
  while (zeros.size() <= height) zeros.push_back(parent_of(zeros.back(), zeros.back()));

  // As in a binary counter, `waiting` has a subtree for each bit that is set in `filled`.
  std::vector<Node> waiting(height + 1);
  uint64_t filled = 0;
  const auto append = [&](Node root, uint32_t row) {
    const uint64_t leaves = uint64_t{1} << row;
    if (filled + leaves > shape.nodes) fail(Fault::kInput, "the pieces do not fit in the sector");
    for (; (filled >> row) % 2 == 1; ++row) root = parent_of(waiting[row], root);
    waiting[row] = root;
    filled += leaves;
  };
  const auto align = [&](uint32_t row) {
    for (uint32_t gap = 0; gap < row; ++gap) {
      if ((filled >> gap) % 2 == 1) append(zeros[gap], gap);
    }
  };
  for (const DataPiece& piece : pieces) {
    // 127 bytes fill four nodes.
    const uint64_t leaves = piece.unpadded_bytes / 127 * 4;
    if (piece.unpadded_bytes % 127 != 0 || !std::has_single_bit(leaves) || leaves > shape.nodes) {
      fail(Fault::kInput, "no piece of this sector can have ", piece.unpadded_bytes, " bytes");
    }
    align(std::countr_zero(leaves));
    append(piece.commitment.to_limbs(), std::countr_zero(leaves));
  }
  align(height);
  return Fr::from_limbs(pieces.empty() ? zeros.back() : waiting.back());
}

}  // namespace filprove::sectors
