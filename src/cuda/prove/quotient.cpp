#include "cuda/prove/quotient.h"

#include <algorithm>

#include "cuda/kernels/rows.h"
#include "cuda/kernels/scalars.h"

namespace filprove::cuda {
namespace {

// Evaluates rows from a witness whose field elements may not all fit. It then takes the instances a
// slab at a time, each with the field elements that it reads.
class Evaluator {
 public:
  Evaluator(Step& step, const r1cs::Circuit& circuit, const CircuitTables& tables,
            const r1cs::Witness& witness, const WitnessView* on_device, Arena arena)
      : step_(step), circuit_(circuit), tables_(tables), witness_(witness) {
    if (on_device != nullptr) {
      view_ = *on_device;
      return;
    }
    step.timed(step.stream(), Phase::kUpload, std::span(witness.bits).size_bytes(), [&] {
      view_.inputs = step.upload(arena, witness.inputs);
      view_.bits = reinterpret_cast<const uint32_t*>(step.upload(arena, witness.bits));
    });
    const uint64_t room = arena.left() / Arena::kAlignment * Arena::kAlignment / sizeof(Fr);
    capacity_ = std::min(witness.fields.size(), room);
    view_.fields = fields_ = arena.take<Fr>(capacity_);
  }

  template <class Enqueue>
  void for_slabs(const Enqueue& enqueue) {
    for (uint32_t begin = 0, end = 0; begin < circuit_.instances.size(); begin = end) {
      end = bring_slab(begin);
      step_.timed(Phase::kEvaluate, [&] {
        enqueue(
            RowRange{tables_.view, view_, first_row(begin), first_row(end), begin, end - begin});
      });
      step_.pace();
    }
  }

  // Over the whole domain.
  void evaluate(std::initializer_list<std::pair<r1cs::Side, Fr*>> targets) {
    for_slabs([&](const RowRange& rows) {
      for (const auto& [side, out] : targets) {
        enqueue_rows(step_.stream(), rows, side, out);
        if (rows.begin > 0) continue;
        step_.stream().clear(out + circuit_.rows, sizeof(Fr) * (circuit_.domain() - circuit_.rows));
      }
    });
  }

 private:
  [[nodiscard]] uint32_t first_row(size_t instance) const {
    return instance < circuit_.instances.size() ? circuit_.instances[instance].first_row
                                                : circuit_.rows;
  }
  // Past the last field element that an instance allocates.
  [[nodiscard]] uint32_t field_end(const r1cs::Instance& instance) const {
    return circuit_.is_field.rank(instance.first_aux + circuit_.shape_of(instance).allocated());
  }

  // Uploads the field elements of as many instances as fit, and returns the one after them.
  uint32_t bring_slab(uint32_t begin) {
    if (fields_ == nullptr) return circuit_.instances.size();
    const uint32_t low = tables_.lowest_field[begin];
    const auto rest = std::span(circuit_.instances).subspan(begin);
    const auto end = std::ranges::partition_point(rest, [&](const r1cs::Instance& instance) {
      return field_end(instance) - low <= capacity_;
    });
    if (end == rest.begin()) fail(Fault::kResource, "the witness does not fit in GPU memory");
    const uint32_t high = field_end(*(end - 1));
    if (low != view_.first_field || high != held_end_) {
      const uint64_t bytes = sizeof(Fr) * (high - low);
      step_.timed(step_.stream(), Phase::kUpload, bytes,
                  [&] { step_.upload(fields_, witness_.fields.data() + low, bytes); });
      view_.first_field = low;
      held_end_ = high;
    }
    return begin + (end - rest.begin());
  }

  Step& step_;
  const r1cs::Circuit& circuit_;
  const CircuitTables& tables_;
  const r1cs::Witness& witness_;
  WitnessView view_;
  Fr* fields_ = nullptr;  // null if there is nothing to upload
  uint64_t capacity_ = 0;
  uint32_t held_end_ = 0;
};

}  // namespace

ScalarsView enqueue_quotient(Step& step, const r1cs::Circuit& circuit, const CircuitTables& tables,
                             const r1cs::Witness& witness, QuotientForm form, Arena& arena,
                             const WitnessView* on_device) {
  const bool derived = form != QuotientForm::kCoefficients;
  Stream& stream = step.stream();
  const NttDomain& domain = tables.domain;
  const Fr n(circuit.domain());
  // The scalars take the place of b in the end, unless there is room to spare them that move.
  const uint64_t witness_bytes = std::span(witness.bits).size_bytes() +
                                 (sizeof(Fr) * (witness.inputs.size() + witness.fields.size()));
  const bool in_own_vector = derived && arena.left() >= (3 * sizeof(Fr) * circuit.domain()) +
                                                            witness_bytes + (6 * Arena::kAlignment);
  Fr* const result = arena.take<Fr>(circuit.domain());
  const ScalarsView scalars{reinterpret_cast<uint32_t*>(result),
                            derived ? circuit.rows : circuit.domain()};
  Arena passing = arena;
  Fr* const b = in_own_vector ? passing.take<Fr>(circuit.domain()) : result;
  Fr* const a = passing.take<Fr>(circuit.domain());
  Evaluator rows(step, circuit, tables, witness, on_device, passing);

  // 1. A B on the coset; or, for a derived key, A' and B' on the domain.
  rows.evaluate({{r1cs::kA, a}, {r1cs::kB, b}});
  step.timed(Phase::kNtt, [&] {
    for (Fr* values : {b, a}) {
      if (derived) {
        enqueue_derivative(stream, domain, values);
      } else {
        enqueue_onto_coset(stream, domain, values, values == a ? b : nullptr);
      }
      step.pace();
    }
  });

  if (derived) {
    // 2. a' b + b' a, evaluating the rows again rather than keeping them.
    rows.for_slabs([&](const RowRange& range) {
      enqueue_cross_terms(stream, range, a, b, in_own_vector ? scalars : ScalarsView());
    });
    if (!in_own_vector) {
      step.timed(Phase::kEvaluate, [&] { enqueue_plain_scalars(stream, a, scalars); });
    }
    return scalars;
  }

  // 2. h = (interpolate(A B on the coset) - interpolate(c)) / (g^n - 1), where g^n = -1.
  step.timed(Phase::kNtt, [&] { enqueue_to_reversed(stream, domain.inverse, a, {.coset = true}); });
  rows.evaluate({{r1cs::kC, b}});
  step.timed(Phase::kNtt, [&] {
    enqueue_to_reversed(stream, domain.inverse, b, {.subtract_from = a});
    enqueue_scalars(stream, a, -(n + n).inverse(), circuit.log_domain(), scalars);
  });
  return scalars;
}

}  // namespace filprove::cuda
