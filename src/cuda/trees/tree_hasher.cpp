#include "cuda/trees/tree_hasher.h"

#include <algorithm>
#include <deque>
#include <map>

#include "cuda/device/step.h"
#include "cuda/trees/poseidon_tables.h"

namespace filprove::cuda {
namespace {

uint32_t first_arity(const TreeRows& tree) {
  return tree.inputs.size() > 1 ? tree.inputs.size() : kTreeArity;
}

// Where one call's data is on the card.
struct Buffers {
  struct Tree {
    Node* inputs;  // layer after layer
    std::vector<Node*> rows;
  };

  Buffers(Arena& arena, std::span<const TreeRows> host) {
    for (const TreeRows& tree : host) {
      for (const uint32_t arity : {first_arity(tree), uint32_t{kTreeArity}}) {
        if (tables.contains(arity)) continue;
        tables[arity] = arena.take<uint8_t>(poseidon_tables(arity).size());
      }
      trees.push_back({arena.take<Node>(tree.inputs.size() * tree.inputs[0].size())});
      for (const auto row : tree.rows) trees.back().rows.push_back(arena.take<Node>(row.size()));
    }
  }

  std::map<uint32_t, uint8_t*> tables;  // by arity
  std::vector<Tree> trees;
};

// A tree's first row is hashed in slices, as their inputs arrive.
class Call {
 public:
  Call(Device& device, std::span<const TreeRows> trees, Arena arena, Work& work)
      : device_(device), trees_(trees), buffers_(arena, trees), step_(device, work) {}

  void run() {
    for (const auto& [arity, to] : buffers_.tables) {
      const std::span<const uint8_t> tables = poseidon_tables(arity);
      device_.copies().copy(to, tables.data(), tables.size());
    }
    for (size_t i = 0; i < trees_.size(); ++i) cut(i);
    upload_ahead();
    std::vector<Event> hashed;
    for (size_t i = 0; i < trees_.size(); ++i) {
      step_.timed(trees_[i].phase, [&] { hash(i); });
      hashed.push_back(step_.stream().mark());
    }
    for (size_t i = 0; i < trees_.size(); ++i) {
      device_.copies().wait_for(hashed[i]);
      for (size_t level = 0; level < trees_[i].rows.size(); ++level) {
        const std::span<Node> row = trees_[i].rows[level];
        device_.copies().copy(row.data(), buffers_.trees[i].rows[level], row.size_bytes());
      }
    }
    step_.stream().wait_for(device_.copies().mark());
    step_.wait();
  }

 private:
  // Some hashes of a tree's first row.
  struct Slice {
    size_t tree;
    uint32_t first;
    uint32_t count;
    std::optional<Event> arrived;
  };

  // The card idles until the first slice is there, and a little after each. So slices start at one
  // hash for each lane, and grow as the copies get ahead.
  void cut(size_t tree) {
    const uint32_t wave = hash_grid(device_, first_arity(trees_[tree])).hashes_at_once();
    const uint32_t total = trees_[tree].rows[0].size();
    for (uint32_t first = 0; first < total; first += slices_.back().count) {
      const uint32_t wanted = wave * std::min<uint32_t>(1 + (slices_.size() / 2), 4);
      slices_.push_back({tree, first, total - first < wanted + wave ? total - first : wanted});
    }
  }

  // Stays a few slices ahead of the kernels, so that queueing copies never holds those up.
  void upload_ahead() {
    constexpr size_t kAhead = 3;
    for (size_t i = 0; i < std::min(kAhead, slices_.size()); ++i) {
      Slice& slice = slices_[i];
      if (slice.arrived) continue;
      const TreeRows& tree = trees_[slice.tree];
      const size_t each = tree.inputs[0].size() / tree.rows[0].size();
      Node* to = buffers_.trees[slice.tree].inputs + (each * slice.first);
      for (const std::span<const Node> input : tree.inputs) {
        device_.copies().copy(to, &input[each * slice.first], each * slice.count * sizeof(Node));
        to += input.size();
      }
      slice.arrived = device_.copies().mark();
    }
  }

  void hash(size_t index) {
    const TreeRows& tree = trees_[index];
    const Buffers::Tree& on_card = buffers_.trees[index];
    while (!slices_.empty() && slices_.front().tree == index) {
      const Slice slice = std::move(slices_.front());
      slices_.pop_front();
      step_.stream().wait_for(*slice.arrived);
      Node* const digests = on_card.rows[0] + slice.first;
      if (tree.inputs.size() > 1) {
        enqueue({first_arity(tree), nullptr, on_card.inputs + slice.first, 1,
                 static_cast<uint32_t>(tree.inputs[0].size()), digests, slice.count});
      } else {
        enqueue_parents(on_card.inputs + (kTreeArity * slice.first), digests, slice.count);
      }
      upload_ahead();
      step_.pace();
    }
    for (size_t level = 1; level < tree.rows.size(); ++level) {
      enqueue_parents(on_card.rows[level - 1], on_card.rows[level], tree.rows[level].size());
    }
  }

  void enqueue_parents(const Node* children, Node* parents, uint32_t count) {
    enqueue({kTreeArity, nullptr, children, kTreeArity, 1, parents, count});
  }

  void enqueue(Hashes hashes) {
    hashes.tables = buffers_.tables.at(hashes.arity);
    enqueue_poseidon(step_.stream(), hash_grid(device_, hashes.arity), hashes);
  }

  Device& device_;
  std::span<const TreeRows> trees_;
  Buffers buffers_;
  std::deque<Slice> slices_;
  Step step_;
};

}  // namespace

HashGrid hash_grid(const Device& device, uint32_t arity) {
  const int64_t asked = device.tuning().tree_warps;
  const uint32_t wanted = asked == groth16::Tuning::kAuto ? HashGrid::kMaxWarps : asked;
  const uint32_t fit = device.traits().block_shared_bytes / HashGrid::warp_bytes(arity);
  return {device.traits().multiprocessors, std::min(wanted, fit)};
}

Allocator CudaTreeHasher::allocator() const {
  return [ordinal = device_.ordinal()](size_t count) {
    constexpr size_t kPageBytes = 4096;
    const auto buffer = std::make_shared<HostBuffer>(count * sizeof(Node));
    const std::span<uint8_t> bytes = buffer->bytes();
    // Otherwise the driver takes the page faults, and holds up all other calls meanwhile.
    for (size_t i = 0; i < bytes.size(); i += kPageBytes) bytes[i] = 0;
    select_device(ordinal);
    buffer->pin(ordinal);
    return NodeBuffer{{reinterpret_cast<Node*>(bytes.data()), count}, buffer};
  };
}

void CudaTreeHasher::hash(std::span<const TreeRows> trees, Work& work) {
  Arena needed;
  const Buffers measured(needed, trees);
  device_.require(needed.used(), "building a sector's trees");
  Call(device_, trees, device_.scratch(needed.used(), needed.used()), work).run();
}

}  // namespace filprove::cuda
