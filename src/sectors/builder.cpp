#include "sectors/builder.h"

#include <absl/cleanup/cleanup.h>

#include <algorithm>
#include <future>
#include <semaphore>

#include "base/bytes.h"
#include "base/error.h"
#include "sectors/phase_tally.h"
#include "sectors/spot_check.h"
#include "sectors/threads.h"
#include "sectors/tree_d.h"

namespace filprove::sectors {
namespace {

// Rows are hashed two at a time. A batch's third row would be too short to fill a card.
constexpr uint32_t kRowsAtOnce = 2;
constexpr uint64_t kBeneathSecondRow = kTreeArity * kTreeArity;
constexpr ptrdiff_t kBatchesReading = 2;
// A disk wants large reads. A copy from the page cache should still be in the processor's cache
// when its nodes are checked.
constexpr size_t kDirectReadNodes = 4 * kMiB / sizeof(Node);
constexpr size_t kCachedReadNodes = 256 * kKiB / sizeof(Node);

// Up to kRowsAtOnce rows above `below` nodes, and with `has_leaves` also a row of that length.
struct Rows {
  Rows(size_t below, bool has_leaves, const Allocator& allocate)
      : buffer(allocate((has_leaves ? below : 0) + (below / 7) + 1)) {
    Node* next = buffer.nodes.data();
    for (uint32_t row = has_leaves ? 0 : 1; row <= kRowsAtOnce && below >> (3 * row) > 0; ++row) {
      rows.emplace_back(next, below >> (3 * row));
      next += rows.back().size();
    }
  }

  NodeBuffer buffer;
  std::vector<std::span<Node>> rows;
};

// What comes back from the card. Tree R is hashed twice, since every later PoSt depends on it.
struct Results {
  Results(size_t below, bool has_c, bool has_leaves, const Allocator& allocate)
      : c(has_c ? below : 0, has_leaves, allocate),
        r(below, false, allocate),
        r_again(below, false, allocate) {}

  [[nodiscard]] std::vector<TreeRows> trees(std::vector<std::span<const Node>> c_inputs,
                                            std::span<const Node> r_input) const {
    std::vector<TreeRows> all = {{Phase::kTreeR, {r_input}, r.rows}};
    if (!c.rows.empty()) all.push_back({Phase::kTreeC, std::move(c_inputs), c.rows});
    all.push_back({Phase::kTreeR, {r_input}, r_again.rows});
    return all;
  }

  void compare() const {
    if (std::ranges::equal(r.buffer.nodes, r_again.buffer.nodes)) return;
    fail(Fault::kMachine,
         "tree R was hashed twice with different results, so suspect the card or memory");
  }

  Rows c;
  Rows r;
  Rows r_again;
};

// One thread's batch.
struct Batch {
  std::vector<NodeBuffer> inputs;  // the layers, and then the data, which becomes the replica
  std::optional<Results> results;
};

// The same row of trees C and R, whole, and the rows above it.
struct Stage {
  std::vector<Node> c;
  std::vector<Node> r;
  std::optional<Results> above;
};

// A base tree while its batches are under way.
struct BaseTree {
  std::shared_ptr<Stage> stage;  // collects the last row of each batch
  std::shared_ptr<PhaseTally> tally;
  uint64_t nodes_done = 0;
};

class Pipeline {
 public:
  Pipeline(const Job& job, const Encoding& encoding, const RunPiece& run_piece, Work& work,
           uint64_t batch_nodes)
      : job_(job),
        encoding_(encoding),
        run_piece_(run_piece),
        work_(work),
        batch_nodes_(batch_nodes),
        cutter_(run_piece),
        base_trees_(job.shape.base_trees) {
    for (const NodeFile& layer : job.layers) sources_.push_back(&layer);
    sources_.push_back(job.task == Job::Task::kTreeR ? &job.replica : &job.tree_d);
  }

  void run(size_t threads) {
    const auto allocator = std::make_shared<Allocator>();
    run_piece_(
        [allocator](TreeHasher& hasher, Work& /*work*/) { *allocator = hasher.allocator(); });
    allocate_ = *allocator;
    constexpr uint64_t kPageBytes = 4096;
    for (const NodeFile* source : sources_) {
      const bool is_direct = source->set_direct(batch_nodes_ * sizeof(Node) >= kPageBytes);
      read_nodes_.push_back(
          std::min(is_direct ? kDirectReadNodes : kCachedReadNodes, batch_nodes_));
    }
    const uint64_t batches = job_.shape.nodes / batch_nodes_;
    std::atomic<uint64_t> next = 0;
    // A thread frees its buffers while the others finish.
    on_threads(std::min<uint64_t>(threads, batches), threads, [&](size_t /*i*/) {
      const absl::Cleanup stop_the_others = [&] { next = batches; };
      const auto batch = std::make_shared<Batch>();
      for (uint64_t number = next++; number < batches; number = next++) {
        build_batch(batch, number * batch_nodes_);
      }
    });
    for (const NodeFile* source : sources_) source->set_direct(false);
  }

 private:
  [[nodiscard]] bool has_c() const { return job_.task == Job::Task::kSeal; }

  BaseTree begin_batch(uint32_t base_tree) {
    const Lock lock(mutex_);
    BaseTree& tree = base_trees_[base_tree];
    if (!tree.stage) {
      const uint64_t count = job_.shape.base_leaves() / kBeneathSecondRow;
      tree.stage = std::make_shared<Stage>(
          Stage{std::vector<Node>(has_c() ? count : 0), std::vector<Node>(count)});
      tree.tally = std::make_shared<PhaseTally>(base_tree);
    }
    return tree;
  }

  // Returns whether it was the base tree's last.
  bool end_batch(uint32_t base_tree) {
    const Lock lock(mutex_);
    work_.progress("trees", nodes_done_ += batch_nodes_, job_.shape.nodes);
    BaseTree& tree = base_trees_[base_tree];
    tree.nodes_done += batch_nodes_;
    if (tree.nodes_done < job_.shape.base_leaves()) return false;
    tree = {};
    return true;
  }

  void build_batch(const std::shared_ptr<Batch>& batch, uint64_t first) {
    const uint32_t base_tree = first / job_.shape.base_leaves();
    const uint64_t first_leaf = first % job_.shape.base_leaves();
    const BaseTree tree = begin_batch(base_tree);
    read(*batch, first, *tree.tally);

    std::vector<std::span<const Node>> layers;
    for (size_t i = 0; i < job_.layers.size(); ++i) layers.emplace_back(batch->inputs[i].nodes);
    const std::span<Node> replica = batch->inputs.back().nodes;
    std::future<void> replica_written;
    if (job_.task != Job::Task::kTreeR) {
      encoding_.apply(first, layers.back(), replica);
      replica_written =
          std::async(std::launch::async, [&] { write(job_.replica, first, replica, *tree.tally); });
    }

    if (!batch->results) batch->results.emplace(batch_nodes_, has_c(), true, allocate_);
    const Results& results = *batch->results;
    cutter_.hash(results.trees(layers, replica), batch, tree.tally);
    store(results, base_tree, kRowsAtOnce, first_leaf, *tree.tally);
    const uint64_t at = first_leaf / kBeneathSecondRow;
    if (has_c()) std::ranges::copy(results.c.rows.back(), &tree.stage->c[at]);
    std::ranges::copy(results.r.rows.back(), &tree.stage->r[at]);
    if (replica_written.valid()) replica_written.get();
    if (end_batch(base_tree)) finish(base_tree, tree);
  }

  void read(Batch& batch, uint64_t first, Work& spans) {
    reading_.acquire();
    const absl::Cleanup let_next_read = [&] { reading_.release(); };
    const ScopedSpan span(spans, Phase::kRead, kAllPartitions,
                          sources_.size() * batch_nodes_ * sizeof(Node));
    batch.inputs.resize(sources_.size());
    on_threads(sources_.size(), sources_.size(), [&](size_t i) {
      if (!batch.inputs[i].owner) batch.inputs[i] = allocate_(batch_nodes_);
      lower_priority();
      const std::span<Node> nodes = batch.inputs[i].nodes;
      for (size_t done = 0; done < nodes.size(); done += read_nodes_[i]) {
        work_.checkpoint();
        const std::span<Node> part = nodes.subspan(done, read_nodes_[i]);
        sources_[i]->read_elements(first + done, part);
        if (i < job_.layers.size()) require_no_hole(*sources_[i], first + done, part);
      }
    });
  }

  // A label is a hash, so a zero is a part of the file that never reached the disk.
  static void require_no_hole(const NodeFile& file, uint64_t first, std::span<const Node> labels) {
    constexpr size_t kNodesInBlock = 512 / sizeof(Node);
    for (size_t i = 0; i < labels.size(); i += kNodesInBlock) {
      if (labels[i] != Node{}) continue;
      fail_file(Fault::kInput, file.name(), " is damaged: it has zeros at byte ",
                (first + i) * sizeof(Node));
    }
  }

  static void write(const NodeFile& file, uint64_t position, std::span<const Node> nodes,
                    Work& spans) {
    const ScopedSpan span(spans, Phase::kWrite, kAllPartitions, nodes.size_bytes());
    file.write(position, nodes);
  }

  // The results end with `last_row`, and lie above the base tree's leaves from `first_leaf` on.
  void store(const Results& results, uint32_t base_tree, uint32_t last_row, uint64_t first_leaf,
             Work& spans) const {
    results.compare();
    const auto add = [&](const Rows& rows, const NodeFile& file, const RowLayout& layout) {
      uint32_t row = last_row + 1 - rows.rows.size();
      for (const std::span<Node> nodes : rows.rows) {
        if (row >= layout.first_row) {
          write(file, layout.position(row, first_leaf >> (3 * row)), nodes, spans);
        }
        ++row;
      }
    };
    if (has_c()) add(results.c, job_.tree_c[base_tree], job_.shape.tree_c());
    add(results.r, job_.tree_r[base_tree], job_.shape.tree_r());
  }

  // The rows above those of the batches.
  void finish(uint32_t base_tree, const BaseTree& tree) {
    std::shared_ptr<Stage> stage = tree.stage;
    for (uint32_t row = kRowsAtOnce; stage->r.size() > 1;) {
      const Results& results =
          stage->above.emplace(stage->r.size(), has_c(), false, allocate_nodes);
      cutter_.hash(results.trees({stage->c}, stage->r), stage, tree.tally);
      store(results, base_tree, row += results.r.rows.size(), 0, *tree.tally);
      auto next = std::make_shared<Stage>();
      if (has_c()) next->c.assign(results.c.rows.back().begin(), results.c.rows.back().end());
      next->r.assign(results.r.rows.back().begin(), results.r.rows.back().end());
      stage = std::move(next);
    }
    tree.tally->report({Phase::kRead, Phase::kWrite}, work_);
    // From within a piece, so that the spans are the device's.
    run_piece_([tally = tree.tally](TreeHasher& /*hasher*/, Work& work) {
      tally->report({Phase::kTreeC, Phase::kTreeR}, work);
    });
  }

  const Job& job_;
  const Encoding& encoding_;
  const RunPiece& run_piece_;
  Work& work_;
  const uint64_t batch_nodes_;
  std::vector<const NodeFile*> sources_;
  std::vector<size_t> read_nodes_;  // in one read of each source
  Allocator allocate_;
  PieceCutter cutter_;
  // If all batches read at once, the card would wait for the last of them.
  std::counting_semaphore<> reading_{kBatchesReading};
  Mutex mutex_;
  std::vector<BaseTree> base_trees_ GUARDED_BY(mutex_);
  uint64_t nodes_done_ GUARDED_BY(mutex_) = 0;
};

uint64_t batch_nodes(const Job& job, const Batching& batching) {
  return std::min(batching.nodes, job.shape.base_leaves());
}

// The files that the job writes, with their lengths.
std::vector<std::pair<const NodeFile*, uint64_t>> outputs_of(const Job& job) {
  std::vector<std::pair<const NodeFile*, uint64_t>> outputs;
  for (const NodeFile& file : job.tree_c) outputs.emplace_back(&file, job.shape.tree_c().nodes());
  for (const NodeFile& file : job.tree_r) outputs.emplace_back(&file, job.shape.tree_r().nodes());
  if (job.task == Job::Task::kUpdate) outputs.emplace_back(&job.tree_d, job.shape.tree_d().nodes());
  if (job.task != Job::Task::kTreeR) outputs.emplace_back(&job.replica, job.shape.nodes);
  return outputs;
}

Fr root_of_tree_d(const Job& job) {
  if (job.task == Job::Task::kTreeR) return {};
  const Fr root = job.tree_d.element(job.shape.tree_d().nodes() - 1);
  if (!job.comm_d || *job.comm_d == root) return root;
  if (job.task == Job::Task::kUpdate) {
    fail_file(Fault::kInput, job.staged.name(), " does not hold the pieces that the task lists");
  }
  fail_file(Fault::kInput, job.tree_d.name(), " is for other data: its root is not PC1's comm_d");
}

}  // namespace

uint64_t host_bytes(const Job& job, const Batching& batching) {
  const uint64_t nodes = batch_nodes(job, batching);
  const uint64_t batches = std::min<uint64_t>(batching.under_way, job.shape.nodes / nodes);
  // A batch's results are less than twice an input. Two base trees can be under way.
  const uint64_t stages = 5 * job.shape.base_leaves() / kBeneathSecondRow;
  return ((batches * (job.layers.size() + 3) * nodes) + stages) * sizeof(Node);
}

void check_files(const Job& job) {
  std::vector<const NodeFile*> inputs;
  for (const NodeFile& layer : job.layers) {
    layer.require_length(job.shape.nodes);
    inputs.push_back(&layer);
  }
  if (job.task == Job::Task::kTreeR) {
    job.replica.require_length(job.shape.nodes);
    return;
  }
  if (job.task == Job::Task::kSeal) {
    job.tree_d.require_length(job.shape.tree_d().nodes());
    inputs.push_back(&job.tree_d);
  } else {
    if (job.staged.bytes() < job.shape.bytes()) job.staged.require_length(job.shape.nodes);
    inputs.push_back(&job.staged);
  }
  if (!job.replica) return;
  for (const NodeFile* input : inputs) {
    if (!job.replica.is_same_file(*input)) continue;
    fail_file(Fault::kInput, job.replica.name(), " is the same file as the input ", input->name());
  }
  if (job.replica.bytes() > job.shape.bytes()) job.replica.require_length(job.shape.nodes);
}

Roots build(const Job& job, const RunPiece& run_piece, Work& work, const Batching& batching) {
  // An earlier try with the same descriptors may have been cut short.
  for (const NodeFile& layer : job.layers) layer.set_direct(false);
  for (const NodeFile* file : {&job.tree_d, &job.replica}) file->set_direct(false);
  check_files(job);
  const auto outputs = outputs_of(job);
  for (const auto& [file, nodes] : outputs) file->reserve(nodes);
  if (job.task == Job::Task::kUpdate) build_tree_d(job.shape, job.staged, job.tree_d, work);
  const Fr comm_d = root_of_tree_d(job);
  const Encoding encoding(job, comm_d);
  const uint64_t nodes = batch_nodes(job, batching);
  Pipeline(job, encoding, run_piece, work, nodes).run(batching.under_way);
  {
    const ScopedSpan span(work, Phase::kWrite);
    for (const auto& output : outputs) output.first->flush();
  }
  Roots roots = spot_check(job, encoding, nodes, work);
  roots.comm_d = comm_d;
  return roots;
}

}  // namespace filprove::sectors
