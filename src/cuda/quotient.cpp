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

  template <class Enqueue>
  void for_slabs(const Enqueue& enqueue) {
    for (uint32_t begin = 0, end = 0; begin < circuit_.instances.size(); begin = end) {
      end = bring_slab(begin);
      step_.timed(Phase::kEvaluate, [&] {
        enqueue(RowRange{tables_.view, view_, first_row(begin), first_row(end)});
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

// Moves the rows' plain integers to the vector `out`. With a flag for each that is not zero, it
// leaves out the others, if their numbers then fit in the vector too.
ScalarsView move_scalars(Step& step, const r1cs::Circuit& circuit, const Fr* integers,
                         uint32_t* flags, Fr* out) {
  ScalarsView scalars{reinterpret_cast<uint32_t*>(out), circuit.rows};
  if (flags != nullptr) {
    uint32_t kept = 0;
    step.stream().clear(flags + circuit.rows, sizeof *flags);
    step.stream().exclusive_sum(flags, circuit.rows + 1, out);
    step.download(&kept, flags + circuit.rows, sizeof kept);
    if ((ScalarsView::kWords + 1) * kept <= ScalarsView::kWords * circuit.domain()) {
      scalars = {scalars.words, kept, scalars.words + (ScalarsView::kWords * kept)};
    }
  }
  enqueue_plain_scalars(step.stream(), integers, circuit.rows,
                        scalars.points != nullptr ? flags : nullptr, scalars);
  return scalars;
}

}  // namespace

ScalarsView enqueue_quotient(Step& step, const r1cs::Circuit& circuit, const CircuitTables& tables,
                             const r1cs::Witness& witness, QuotientForm form, Arena& arena) {
  const bool derived = form != QuotientForm::kCoefficients;
  Stream& stream = step.stream();
  const DomainTables& domain = tables.domain;
  const Fr n(circuit.domain());
  Fr* const b = arena.take<Fr>(circuit.domain());
  Arena passing = arena;
  Fr* const a = passing.take<Fr>(circuit.domain());
  const bool sparse =
      form == QuotientForm::kSparseValues && passing.left() >= 2 * sizeof(Fr) * circuit.domain();
  uint32_t* const flags = sparse ? passing.take<uint32_t>(circuit.rows + 1) : nullptr;
  Evaluator rows(step, circuit, tables, witness, passing);

  // 1. A and B on the coset; or, for a derived key, A' and B' on the domain.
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
    rows.for_slabs([&](const RowRange& range) { enqueue_cross_terms(stream, range, a, b, flags); });
    ScalarsView scalars;
    step.timed(Phase::kMsmH, [&] { scalars = move_scalars(step, circuit, a, flags, b); });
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
