// The sums of some witnesses' bits over a slice of L, A and B.
//
// Each point is added once, into the bucket of its bits across a group of witnesses. A witness's
// sum is then that of the buckets whose number has its bit. That is little arithmetic for each
// byte, so the points that stream can be added between the kernels of other work, as they arrive.
#pragma once

#include <memory>

#include "cuda/device/chunk_ring.h"
#include "cuda/key/key_view.h"

namespace filprove::cuda {

class BitsPass {
 public:
  // Unless the order's witnesses are `on_device`, it uploads their slice into the arena.
  BitsPass(Step& step, const KeyView& key, const groth16::Order& order,
           const std::optional<WitnessesView>& on_device, Arena& arena);
  BitsPass(const BitsPass&) = delete;
  BitsPass& operator=(const BitsPass&) = delete;
  ~BitsPass();

  void add_resident(Arena arena);

  // Asks for the other points, which must be the ring's first. Both are in use until finish().
  void request(Ring& ring, Arena arena);
  // Adds the chunks that arrive while the step's stream has other work. It never makes that wait.
  void add_arrived();
  // Adds the rest. One sum for each witness.
  std::vector<groth16::WitnessSums> finish();

 private:
  class Sum;
  template <class Group>
  class SumIn;
  // Of one array, in the slice.
  struct Points {
    const Bases* bases;
    uint32_t first;
    uint32_t end;
    size_t chunks = 0;  // still to come
  };

  [[nodiscard]] Points points_of(Array array) const;
  std::unique_ptr<Sum> start_sum(const Points& points, uint32_t longest_run, Arena arena);
  void add_next_chunk();

  Step& step_;
  const KeyView& key_;
  groth16::Order::Variables variables_;
  WitnessesView witnesses_;
  std::vector<groth16::WitnessSums> sums_;

  Ring* ring_ = nullptr;
  Arena arena_;
  std::deque<Points> streaming_;
  std::unique_ptr<Sum> under_way_;  // of the first of those
};

}  // namespace filprove::cuda
