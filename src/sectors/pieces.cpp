#include "sectors/pieces.h"

#include <algorithm>
#include <bit>

#include "base/mutex.h"

namespace filprove::sectors {
namespace {

using Seconds = std::chrono::duration<double>;

constexpr Seconds kAim{0.04};
constexpr Seconds kLongest{0.05};

class SpansAside : public Work {
 public:
  SpansAside(Work& work, Work& spans) : work_(work), spans_(spans) {}

  void record(const Span& span) override { spans_.record(span); }
  void checkpoint() override { work_.checkpoint(); }

 private:
  Work& work_;
  Work& spans_;
};

size_t hashes_in(const std::vector<TreeRows>& trees) {
  size_t hashes = 0;
  for (const TreeRows& tree : trees) {
    for (const std::span<Node> row : tree.rows) hashes += row.size();
  }
  return hashes;
}

}  // namespace

RunPiece pieces_on(TreeHasher& hasher, Work& work) {
  return [&hasher, &work, turn = std::make_shared<Mutex>()](const Piece& piece) {
    const Lock lock(*turn);
    work.checkpoint();
    piece(hasher, work);
  };
}

void PieceCutter::hash(const std::vector<TreeRows>& trees, const std::shared_ptr<void>& memory,
                       const std::shared_ptr<Work>& spans) {
  // The unit is the inputs beneath one node of the last row.
  const size_t units = trees[0].rows.back().size();
  const size_t unit_inputs = trees[0].inputs[0].size() / units;
  const double unit_hashes = static_cast<double>(hashes_in(trees)) / static_cast<double>(units);
  for (size_t done = 0; done < units;) {
    const auto allowed = std::max<size_t>(static_cast<size_t>(hashes_per_piece_ / unit_hashes), 1);
    const size_t count = std::min(allowed, units - done);
    std::vector<TreeRows> parts;
    for (const TreeRows& tree : trees) {
      parts.push_back(tree.part(done * unit_inputs, count * unit_inputs));
    }
    const auto took = std::make_shared<std::atomic<Seconds>>();
    run_([parts, memory, spans, took](TreeHasher& hasher, Work& work) {
      const Clock::time_point start = Clock::now();
      SpansAside aside(work, *spans);
      hasher.hash(parts, aside);
      *took = Clock::now() - start;
    });
    done += count;

    // A short piece is mostly latency, so it never lowers the size.
    constexpr double kMaxGrowth = 16;
    const double fitting =
        static_cast<double>(count) * unit_hashes * std::min(kAim / took->load(), kMaxGrowth);
    if (took->load() > kLongest || fitting > hashes_per_piece_) hashes_per_piece_ = fitting;
  }
}

}  // namespace filprove::sectors
