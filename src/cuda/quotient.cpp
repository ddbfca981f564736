#include "cuda/quotient.h"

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
            const r1cs::Witness& witness, Arena arena)
      : step_(step), circuit_(circuit), tables_(tables), witness_(witness) {
    step.timed(step.stream(), Phase::kUpload, std::span(witness.bits).size_bytes(), [&] {
      view_.inputs = step.upload(arena, witness.inputs);
      view_.bits = reinterpret_cast<const uint32_t*>(step.upload(arena, witness.bits));
    });
    const uint64_t room = arena.left() / Arena::kAlignment * Arena::kAlignment / sizeof(Fr);
    capacity_ = std::min(witness.fields.size(), room);
    view_.fields = fields_ = arena.take<Fr>(capacity_);
  }

  void evaluate(std::initializer_list<RowTarget> targets) {
    for (uint32_t begin = 0, end = 0; begin < circuit_.instances.size(); begin = end) {
      end = bring_slab(begin);
      step_.timed(Phase::kEvaluate, [&] {
        for (const RowTarget& target : targets) {
          enqueue_rows(step_.stream(), tables_.view, view_, first_row(begin), first_row(end),
                       target);
          if (begin > 0 || target.times != nullptr) continue;
          step_.stream().clear(target.out + circuit_.rows,
                               sizeof(Fr) * (circuit_.domain() - circuit_.rows));
        }
      });
      step_.pace();
    }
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
  Fr* fields_;
  uint64_t capacity_;
  uint32_t held_end_ = 0;
};

}  // namespace

ScalarsView enqueue_quotient(Step& step, const r1cs::Circuit& circuit, const CircuitTables& tables,
                             const r1cs::Witness& witness, bool derived, Arena& arena) {
  Stream& stream = step.stream();
  const DomainTables& domain = tables.domain;
  const Fr n(circuit.domain());
  Fr* const b = arena.take<Fr>(circuit.domain());
  Arena passing = arena;
  Fr* const a = passing.take<Fr>(circuit.domain());
  Evaluator rows(step, circuit, tables, witness, passing);

  // 1. A and B on the coset; or, for a derived key, n A' and n B' on the domain.
  rows.evaluate({{r1cs::kA, a}, {r1cs::kB, b}});
  step.timed(Phase::kNtt, [&] {
    for (Fr* values : {a, b}) {
      enqueue_to_reversed(stream, domain.inverse, values,
                          {.scale = derived ? domain.degree : domain.onto_coset});
      step.pace();
      enqueue_from_reversed(stream, domain.forward, values);
      step.pace();
    }
  });

  if (derived) {
    // 2. a' b + b' a, evaluating the rows again rather than keeping them.
    rows.evaluate({{r1cs::kB, a, a}, {r1cs::kA, a, b, true}});
    const ScalarsView scalars{reinterpret_cast<uint32_t*>(b), circuit.rows};
    step.timed(Phase::kNtt, [&] { enqueue_scalars(stream, a, n.inverse(), 0, scalars); });
    return scalars;
  }

  // 2. h = (interpolate(A B on the coset) - interpolate(c)) / (shift^n - 1).
  step.timed(Phase::kNtt, [&] {
    enqueue_to_reversed(stream, domain.inverse, a, {.times = b, .scale = domain.off_coset});
  });
  rows.evaluate({{r1cs::kC, b}});
  const ScalarsView scalars{reinterpret_cast<uint32_t*>(b), circuit.domain()};
  step.timed(Phase::kNtt, [&] {
    enqueue_to_reversed(stream, domain.inverse, b, {.subtract_from = a});
    const Fr vanishing = Fr(kCosetShift).pow(circuit.domain()) - Fr::one();
    enqueue_scalars(stream, a, (n * vanishing).inverse(), circuit.log_domain(), scalars);
  });
  return scalars;
}

}  // namespace filprove::cuda
