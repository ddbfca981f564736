#include "cuda/prove/step_schedule.h"

#include "cuda/prove/bits_pass.h"
#include "cuda/prove/msm.h"
#include "cuda/prove/quotient.h"
#include "cuda/prove/witness_pass.h"

namespace filprove::cuda {
namespace {

class OrderRun {
 public:
  OrderRun(Step& step, const KeyView& key, bool derived, const groth16::Order& order,
           ResidentWitnesses& resident, const StepPlan& plan)
      : step_(step),
        key_(key),
        h_(key.arrays[kArrayH]),
        form_(derived ? QuotientForm::kValues : QuotientForm::kCoefficients),
        order_(order),
        resident_(resident),
        plan_(plan) {}
  OrderRun(const OrderRun&) = delete;
  OrderRun& operator=(const OrderRun&) = delete;
  ~OrderRun() { step_.at_each_pace(nullptr); }

  groth16::Sums run(Arena arena) {
    if (!order_.bits) sum_scalars(arena);
    if (order_.await) order_.await(key_.circuit.aux);
    if (order_.quotient != nullptr && !witness_ && fits_side_by_side()) {
      sum_side_by_side(arena);
      return sums_;
    }
    if (order_.bits) sum_bits(arena);
    if (order_.quotient != nullptr) sum_quotient(arena);
    return sums_;
  }

 private:
  // A long slice of many witnesses may leave no room for the buckets of the bits.
  [[nodiscard]] bool fits_side_by_side() const {
    if (!order_.bits) return plan_.bits_bytes > 0;
    const uint64_t slice_bytes = (order_.bits->end - order_.bits->begin) / 8;
    return 2 * order_.witnesses.size() * slice_bytes < plan_.bits_bytes;
  }

  // If the quotient is that of the last witness, and has room beside it, the witness stays in the
  // arena.
  void sum_scalars(Arena& arena) {
    const std::span witnesses(order_.witnesses);
    const CircuitSize size = CircuitSize::of(key_.circuit);
    // Witnesses of field elements share nothing, and one may fill the card.
    const size_t together = size.is_mostly_bits ? witnesses.size() : 1;
    for (size_t first = 0; first < witnesses.size(); first += together) {
      Arena rest = arena;
      const std::span some = witnesses.subspan(first, together);
      WitnessPass pass(step_, key_, some, resident_.find(some), order_, rest);
      std::ranges::copy(pass.sums(rest), std::back_inserter(sums_.witnesses));
      if (size.is_mostly_bits || order_.piece || first + 1 < witnesses.size() ||
          witnesses[first] != order_.quotient || rest.left() < scratch_sizes(size).two_vectors) {
        continue;
      }
      witness_ = pass.whole_witness(rest);
      behind_witness_ = rest;
    }
  }

  void sum_bits(Arena arena) {
    BitsPass bits(step_, key_, order_, resident_.find(order_.witnesses), arena);
    bits.add_resident(arena);
    Ring ring(step_, std::min(plan_.chunk_bytes, arena.left() / 8), arena);
    bits.request(ring, arena);
    sums_.witnesses = bits.finish();
  }

  void sum_quotient(Arena arena) {
    if (witness_) {
      arena = behind_witness_;
    } else if (const std::optional<WitnessesView> own = resident_.find({&order_.quotient, 1})) {
      witness_ = {step_.upload(arena, order_.quotient->inputs), own->bits, own->fields};
    }
    const uint8_t* waiting = begin_second_quotient(arena);
    const ScalarsView scalars = enqueue_quotient(step_, key_.circuit, key_.tables, *order_.quotient,
                                                 form_, arena, witness_ ? &*witness_ : nullptr);
    const uint64_t tail_bytes = h_.source().bytes(h_.size() - h_.resident());
    Ring ring(step_, std::min({plan_.chunk_bytes, tail_bytes, arena.left() / 4}), arena, is_pair());
    ring.request(h_, h_.resident(), h_.size(), waiting);
    ring.start_copies();
    step_.at_each_pace([this] { resident_.bring_next(step_); });
    sum_over_h(scalars, ring, arena, [] {});
  }

  // The ring first carries the slice of L, A and B, whose chunks are added between the quotient's
  // kernels, and then the part of H that is not resident.
  void sum_side_by_side(Arena arena) {
    Arena for_bits = arena.split(plan_.bits_bytes);
    Ring ring(step_, plan_.chunk_bytes, arena, is_pair());
    BitsPass bits(step_, key_, order_, resident_.find(order_.witnesses), for_bits);
    bits.add_resident(arena);
    bits.request(ring, for_bits);
    // The first copy starts at the first pause, so that it does not delay the witness.
    step_.at_each_pace([&] {
      bits.add_arrived();
      ring.start_copies();
    });
    ring.request(h_, h_.resident(), h_.size(), begin_second_quotient(arena));
    const ScalarsView scalars =
        enqueue_quotient(step_, key_.circuit, key_.tables, *order_.quotient, form_, arena);
    sum_over_h(scalars, ring, arena, [&] {
      step_.at_each_pace(nullptr);
      if (order_.bits) sums_.witnesses = bits.finish();
    });
  }

  [[nodiscard]] bool is_pair() const { return order_.second_quotient != nullptr; }

  [[nodiscard]] MsmShape shape(uint32_t points, uint32_t longest_run) const {
    return {.points = points,
            .longest_run = longest_run,
            .window_bits = step_.device().tuning().window_h,
            .share = h_share(CircuitSize::of(key_.circuit), form_ == QuotientForm::kValues)};
  }

  G1 sum_resident(const ScalarsView& scalars, Arena arena) {
    const Run head = h_.run(0, h_.resident());
    if (head.count == 0) return {};
    return sum_in_bands(step_, shape(head.count, head.count), head, scalars, arena);
  }

  // Sums it over the resident part of H, and gives the host memory in which its other scalars wait.
  const uint8_t* begin_second_quotient(Arena arena) {
    if (!is_pair()) return nullptr;
    const ScalarsView scalars =
        enqueue_quotient(step_, key_.circuit, key_.tables, *order_.second_quotient, form_, arena);
    const uint64_t bytes = ScalarsView::bytes_of_tiles(h_.resident(), h_.size());
    uint8_t* const waiting = step_.device().waiting_area(bytes);
    Stream& copies = step_.device().copies();
    copies.wait_for(step_.stream().mark());
    if (bytes > 0)
      copies.copy(waiting, scalars.words + ScalarsView::words_before(h_.resident()), bytes);
    const Event saved = copies.mark();
    step_.timed(Phase::kMsmH, [&] {
      sums_.second_quotient = sum_resident(scalars, arena);
      step_.stream().wait_for(saved);
    });
    return waiting;
  }

  // After `clear_ring`, only the part of H that is not resident is left in the ring.
  void sum_over_h(const ScalarsView& scalars, Ring& ring, Arena arena,
                  const std::function<void()>& clear_ring) {
    const uint32_t chunk = std::min(ring.chunk_points(h_), h_.size() - h_.resident());
    const Run head = h_.run(0, h_.resident());
    const uint32_t banded = plan_.in_bands ? head.count : 0;
    step_.timed(Phase::kMsmH, [&] {
      if (banded > 0) sums_.quotient = sum_resident(scalars, arena);
      if (banded == h_.size()) return clear_ring();
      const MsmShape rest = shape(h_.size() - banded, std::max(head.count - banded, chunk));
      std::optional<Msm<Group1>> second;
      if (is_pair()) second.emplace(step_, rest, arena.split(arena.left() / 2));
      Msm<Group1> msm(step_, rest, arena);
      if (head.count > banded) msm.add_scaled(head, scalars);
      clear_ring();
      while (!ring.empty()) {
        ring.take([&](const Run& run) {
          msm.add_scaled(run, scalars);
          if (second) second->add_scaled(run, ring.scalars());
        });
        step_.pace();
      }
      sums_.quotient += msm.sums()[0];
      if (second) sums_.second_quotient += second->sums()[0];
    });
  }

  Step& step_;
  const KeyView& key_;
  const Bases& h_;
  QuotientForm form_;
  const groth16::Order& order_;
  ResidentWitnesses& resident_;
  const StepPlan& plan_;
  std::optional<WitnessView> witness_;  // the quotient's, if it is on the device
  Arena behind_witness_;
  groth16::Sums sums_;
};

}  // namespace

groth16::Sums run_order(Step& step, const KeyView& key, bool derived, const groth16::Order& order,
                        ResidentWitnesses& resident, const StepPlan& plan, Arena arena) {
  return OrderRun(step, key, derived, order, resident, plan).run(arena);
}

}  // namespace filprove::cuda
