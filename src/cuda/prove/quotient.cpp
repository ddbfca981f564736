#include "cuda/prove/quotient.h"

#include <algorithm>

#include "cuda/kernels/scalars.h"
#include "cuda/kernels/stash.h"
#include "cuda/plan/circuit_plan.h"
#include "cuda/prove/row_evaluator.h"

namespace filprove::cuda {
namespace {

// The two forms, each in two vectors or in one. `result` is the first of them.
class Quotient {
 public:
  Quotient(Step& step, const r1cs::Circuit& circuit, const NttDomain& domain, RowEvaluator& rows,
           Fr* result, std::array<int8_t*, 2> codes)
      : step_(step),
        stream_(step.stream()),
        circuit_(circuit),
        domain_(scheduled(domain, step.device().tuning())),
        rows_(rows),
        result_(result),
        codes_(codes) {}

  // a' b + b' a, evaluating the rows again rather than keeping them. If b is not the result's own
  // vector, the scalars are written straight to that.
  ScalarsView values(Fr* a, Fr* b) {
    rows_.evaluate({{r1cs::kA, a, codes_[0]}, {r1cs::kB, b, codes_[1]}});
    differentiate(b, codes_[1]);
    differentiate(a, codes_[0]);
    add_cross_terms(a, {b}, b != result_);
    return scalars_of(circuit_.rows);
  }

  // b' matters only where a is not zero, which is half of SHA-256's rows.
  ScalarsView values_in_one_vector(Arena arena) {
    const uint32_t words = (circuit_.rows / 32) + 1;
    auto* kept = arena.take<uint32_t>(words);
    auto* kept_before = arena.take<uint32_t>(words + 1);
    uint32_t count = 0;
    step_.timed(Phase::kEvaluate, [&] {
      enqueue_slope_rows(stream_, rows_.all_rows(), kept, kept_before);
      stream_.clear(kept_before + words, sizeof(uint32_t));
      Arena passing = arena;
      stream_.exclusive_sum(kept_before, words + 1,
                            passing.take<std::byte>(Stream::scratch_bytes(words + 1)));
    });
    rows_.evaluate({{r1cs::kB, result_, codes_[0]}});
    step_.download(&count, kept_before + words, sizeof count);
    differentiate(result_, codes_[0]);
    StashView b_slope = make_stash(count, arena);
    b_slope.kept = kept;
    b_slope.kept_before = kept_before;
    step_.timed(Phase::kEvaluate, [&] { enqueue_stash(stream_, result_, circuit_.rows, b_slope); });

    rows_.evaluate({{r1cs::kA, result_, codes_[0]}});
    differentiate(result_, codes_[0]);
    count_as_upload(b_slope, count);
    add_cross_terms(result_, b_slope, false);
    return scalars_of(circuit_.rows);
  }

  // h = (interpolate(A B on the coset) - interpolate(c)) / (g^n - 1).
  ScalarsView coefficients(Fr* a) {
    rows_.evaluate({{r1cs::kA, a}, {r1cs::kB, result_}});
    transform([&] { enqueue_onto_coset(stream_, domain_, result_); });
    transform([&] { enqueue_onto_coset(stream_, domain_, a, result_); });
    transform([&] { enqueue_to_reversed(stream_, domain_.inverse, a, {.coset = true}); });
    rows_.evaluate({{r1cs::kC, result_}});
    transform(
        [&] { enqueue_to_reversed(stream_, domain_.inverse, result_, {.subtract_from = a}); });
    return divided(a);
  }

  ScalarsView coefficients_in_one_vector(Arena arena) {
    const uint32_t n = circuit_.domain();
    rows_.evaluate({{r1cs::kB, result_}});
    transform([&] { enqueue_onto_coset(stream_, domain_, result_); });
    const StashView stash = make_stash(n, arena);
    transform([&] { enqueue_stash(stream_, result_, n, stash); });

    rows_.evaluate({{r1cs::kA, result_}});
    transform([&] { enqueue_onto_coset(stream_, domain_, result_); });
    count_as_upload(stash, n);
    transform([&] {
      enqueue_stash_times(stream_, stash, result_, n);
      enqueue_to_reversed(stream_, domain_.inverse, result_, {.coset = true});
      enqueue_stash(stream_, result_, n, stash);
    });

    rows_.evaluate({{r1cs::kC, result_}});
    transform([&] { enqueue_to_reversed(stream_, domain_.inverse, result_); });
    count_as_upload(stash, n);
    transform([&] { enqueue_stash_minus(stream_, stash, result_, n); });
    return divided(result_);
  }

 private:
  [[nodiscard]] ScalarsView scalars_of(uint32_t count) const {
    return {reinterpret_cast<uint32_t*>(result_), count};
  }

  void transform(const std::function<void()>& enqueue) {
    step_.timed(Phase::kNtt, enqueue);
    step_.pace();
  }
  void differentiate(Fr* values, const int8_t* codes) {
    transform([&] { enqueue_derivative(stream_, domain_, values, codes, [&] { step_.pace(); }); });
  }

  void add_cross_terms(Fr* a_slope, const StashView& b_slope, bool result_is_free) {
    const ScalarsView scalars = scalars_of(circuit_.rows);
    rows_.for_slabs([&](const RowRange& range) {
      enqueue_cross_terms(stream_, range, a_slope, b_slope,
                          result_is_free ? scalars : ScalarsView());
    });
    if (result_is_free) return;
    step_.timed(Phase::kEvaluate, [&] { enqueue_plain_scalars(stream_, a_slope, scalars); });
  }

  // By n, for the transforms, and by g^n - 1, which is -2.
  ScalarsView divided(const Fr* reversed) {
    const Fr n(circuit_.domain());
    const ScalarsView scalars = scalars_of(circuit_.domain());
    step_.timed(Phase::kNtt, [&] {
      enqueue_scalars(stream_, reversed, -(n + n).inverse(), circuit_.log_domain(), scalars);
    });
    return scalars;
  }

  // In all of the arena, and then in host memory.
  StashView make_stash(uint32_t count, Arena arena) {
    const auto on_device = static_cast<uint32_t>(std::min<uint64_t>(
        count, arena.left() / Arena::kAlignment * Arena::kAlignment / sizeof(Fr)));
    StashView stash{arena.take<Fr>(on_device), on_device};
    if (count > on_device) {
      stash.rest = static_cast<Fr*>(step_.device().spill_area(sizeof(Fr) * (count - on_device)));
    }
    return stash;
  }

  // The kernel that reads a stash brings the host's part over the link itself.
  void count_as_upload(const StashView& stash, uint32_t count) {
    if (count == stash.on_device) return;
    step_.timed(stream_, Phase::kUpload, sizeof(Fr) * (count - stash.on_device), [] {});
  }

  Step& step_;
  Stream& stream_;
  const r1cs::Circuit& circuit_;
  NttDomain domain_;
  RowEvaluator& rows_;
  Fr* result_;
  std::array<int8_t*, 2> codes_;  // for A and B; null in a circuit without
};

}  // namespace

ScalarsView enqueue_quotient(Step& step, const r1cs::Circuit& circuit, const CircuitTables& tables,
                             const r1cs::Witness& witness, QuotientForm form, Arena& arena,
                             const WitnessView* on_device) {
  const bool derived = form == QuotientForm::kValues;
  const uint64_t length = std::max<uint64_t>(circuit.domain(), ScalarsView::kTile);
  const uint64_t vector_bytes = sizeof(Fr) * length;
  const uint64_t slab_bytes =
      on_device != nullptr ? 0 : least_witness_bytes(CircuitSize::of(circuit));
  Fr* const result = arena.take<Fr>(length);
  Arena passing = arena;

  const uint64_t code_bytes = derived && groth16::is_mostly_bits(circuit) ? length : 0;
  const auto take_codes = [&] {
    return code_bytes > 0 ? passing.take<int8_t>(code_bytes) : nullptr;
  };
  std::array<int8_t*, 2> codes = {take_codes()};
  const int64_t vectors = step.device().tuning().vectors;
  if (vectors == 1 || (vectors != 2 && passing.left() < vector_bytes + code_bytes + slab_bytes)) {
    RowEvaluator rows(step, circuit, tables, witness, on_device,
                      passing.split(std::min(slab_bytes, passing.left() / 2)));
    Quotient quotient(step, circuit, tables.domain, rows, result, codes);
    return derived ? quotient.values_in_one_vector(passing)
                   : quotient.coefficients_in_one_vector(passing);
  }

  codes[1] = take_codes();
  // A third vector spares the scalars one move.
  const uint64_t whole_witness = slab_bytes + (sizeof(Fr) * witness.fields.size());
  const bool has_third = derived && passing.left() >= (2 * vector_bytes) + whole_witness;
  Fr* const b = has_third ? passing.take<Fr>(length) : result;
  Fr* const a = passing.take<Fr>(length);
  RowEvaluator rows(step, circuit, tables, witness, on_device, passing);
  Quotient quotient(step, circuit, tables.domain, rows, result, codes);
  return derived ? quotient.values(a, b) : quotient.coefficients(a);
}

}  // namespace filprove::cuda
