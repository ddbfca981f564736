// The sums over L, A and B in which a witness's values are scalars: those of the field elements in
// a circuit of mostly bits, and those of all variables in any other.
#pragma once

#include <span>
#include <vector>

#include "cuda/key/key_view.h"

namespace filprove::cuda {

class WitnessPass {
 public:
  // Unless the witnesses are `on_device`, it takes memory for them from the arena.
  WitnessPass(Step& step, const KeyView& key, std::span<const r1cs::Witness* const> witnesses,
              const std::optional<WitnessesView>& on_device, const groth16::Order& order,
              Arena& arena);

  // One for each witness. A lone witness is uploaded in pieces during the first sums, as it is
  // filled.
  std::vector<groth16::WitnessSums> sums(Arena arena);
  // After sums(), for a lone witness of field elements: all of it, on the device.
  WitnessView whole_witness(Arena& arena);

 private:
  template <class Group>
  class Sum;

  // Into how many pieces the witness is cut while it arrives.
  [[nodiscard]] uint32_t pieces() const;
  void sum_b_and_l_together(Arena arena);
  // Has the variables below `end` on the device, for the work that is enqueued next.
  void bring(uint32_t end);
  void upload_up_to(uint32_t end);
  [[nodiscard]] bool is_all_brought() const { return brought_ >= variables_.end; }
  // Leaves the host free to bring the next piece of the witness, if there is one.
  void enqueue_between_pieces(const std::function<void()>& enqueue);

  Step& step_;
  const KeyView& key_;
  std::span<const r1cs::Witness* const> witnesses_;
  const groth16::Order::Await& await_;
  groth16::Order::Variables variables_;  // that are summed
  bool fields_only_;
  uint64_t* bits_ = nullptr;
  Fr* fields_ = nullptr;
  WitnessesView view_;
  uint32_t brought_;
  std::vector<groth16::WitnessSums> sums_;
};

}  // namespace filprove::cuda
