// The Groth16 prover, written once for all back ends, as steps between which a caller may do
// other work.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <vector>

#include "groth16/backend.h"
#include "groth16/proof.h"

namespace filprove::groth16 {

// What hides the witness. A proof (A, B, C) is made with r = s = 0, which needs no B in G1, and is
// sent as (A / u, u (B + v delta), C + v A). For random u and v the first two are uniform and
// independent, and the verifier's equation fixes the third, just as with random r and s. With u = 1
// it is the proof with r = 0 and s = v. Only tests choose them.
struct Blinding {
  static Blinding random();

  Fr u;  // not zero
  Fr v;
};

// What a prover does in one step rather than in several.
struct Joining {
  // A lone witness of field elements has no pass. Its quotient's step does that too, so that the
  // witness goes to a device once.
  bool pass_and_quotient = false;
  // The bits are one slice, and the witnesses stay on the device between steps. That is quicker
  // when one card holds all of the key.
  bool slices = false;
  // Against both: a circuit of field elements has a pass for each of this many ranges of variables,
  // so that a key which comes from disk holds a device for only a part of it at a time.
  size_t pieces = 1;
  // A step has two quotients, which share one reading of H.
  bool pairs = false;
};

// The proofs of several witnesses of one circuit. The steps are independent: they may run in any
// order, at the same time on different back ends, and again after a failure. The key and the
// witnesses must outlive the prover.
//
// First come the passes over L, A and B, one for each 16 witnesses, and then a quotient for each
// witness, or for each two. In a circuit of mostly bits the passes take only the field elements.
// The bits are cut into slices by variable, and each quotient but the first carries a slice, for
// all witnesses: a slice is mostly copying, which a GPU does during the quotient's arithmetic.
class Prover {
 public:
  Prover(const ProvingKey& key, std::span<const r1cs::Witness> witnesses, Joining joining = {});

  [[nodiscard]] size_t steps() const { return step_of(witnesses_.size() - 1) + 1; }
  // The step of a witness's quotient, and the witnesses of a step's quotients: from, and up to.
  [[nodiscard]] size_t step_of(size_t witness) const { return passes_ + (witness / together_); }
  [[nodiscard]] std::pair<size_t, size_t> partitions_of(size_t step) const;
  // If not, the step reads only the witness of its quotient.
  [[nodiscard]] bool reads_all_witnesses(size_t step) const;
  // Whether this prover would gain from being a guest in that step of the other.
  [[nodiscard]] bool can_join(const Prover& host, size_t step) const;

  // Tells that every witness is filled. Safe from any thread.
  void witnesses_are_ready() { is_ready_ = true; }

  // Reads the points of that step into the page cache, without a device. Safe from any thread.
  void read_ahead(size_t step, Work& work) const;

  // `loaded` must have been loaded from the prover's key. The guests, which must be able to join
  // and have all their witnesses, get their sums of the step's slice from the same reading of the
  // key, as far as they fit in one order. If the step fails, they are as before.
  void run_step(size_t step, LoadedKey& loaded, Work& work, std::span<Prover* const> guests = {},
                const Order::Await& await = {});
  // After every step has run. The proofs are not verified. Without blindings, it draws them.
  [[nodiscard]] std::vector<Proof> assemble(Work& work,
                                            std::span<const Blinding> blindings = {}) const;

 private:
  [[nodiscard]] std::optional<size_t> slice_of(size_t step) const;
  [[nodiscard]] Order::Variables part_of_aux(size_t index, size_t parts) const;
  // The variables from here on are left to the key's suffix sums.
  [[nodiscard]] uint32_t summed_end() const;
  void run_pass(size_t step, Order order, LoadedKey& loaded, Work& work);
  void keep_quotients(const Order& order, const Sums& sums);
  [[nodiscard]] bool lacks(size_t slice) const;
  void sum_slice(size_t slice, Order order, LoadedKey& loaded, Work& work,
                 std::span<Prover* const> guests);
  void keep_slice(size_t slice, std::span<const WitnessSums> sums);

  const ProvingKey& key_;
  std::span<const r1cs::Witness> witnesses_;
  size_t pieces_;
  size_t passes_;
  size_t together_;  // quotients in a step
  std::optional<Order::Proof> for_device_;
  std::atomic<bool> is_ready_ = false;
  std::vector<G1> quotients_;
  std::vector<WitnessSums> sums_;                 // for each piece, those of all witnesses
  mutable std::mutex slices_mutex_;               // another prover's step may deliver one
  std::vector<std::vector<WitnessSums>> slices_;  // each empty until it is summed
};

// All steps in a row on one back end.
std::vector<Proof> prove(const ProvingKey& key, LoadedKey& loaded,
                         std::span<const r1cs::Witness> witnesses, Work& work,
                         std::span<const Blinding> blindings = {});

}  // namespace filprove::groth16
