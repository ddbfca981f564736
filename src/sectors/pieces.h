// Cuts hashing into pieces of a processor's time, short enough for proofs to go between them.
#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <vector>

#include "math/tree_hasher.h"

namespace filprove::sectors {

// A piece owns what it uses, and may run more than once.
using Piece = std::function<void(TreeHasher&, Work&)>;
// Returns when the piece has run. Called from several threads.
using RunPiece = std::function<void(Piece)>;

// Runs each piece on the calling thread, one at a time.
RunPiece pieces_on(TreeHasher& hasher, Work& work);

// Safe from several threads.
class PieceCutter {
 public:
  explicit PieceCutter(RunPiece run) : run_(std::move(run)) {}

  // The trees have equally long inputs, and `memory` owns all that they point to. Their spans go to
  // `spans`.
  void hash(const std::vector<TreeRows>& trees, const std::shared_ptr<void>& memory,
            const std::shared_ptr<Work>& spans);

 private:
  RunPiece run_;
  std::atomic<double> hashes_per_piece_ = 4096;  // follows the processor's speed
};

}  // namespace filprove::sectors
