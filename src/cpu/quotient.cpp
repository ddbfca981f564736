#include "cpu/quotient.h"

#include "groth16/row_offsets.h"
#include "math/digits.h"
#include "math/ntt.h"

namespace filprove::cpu {
namespace {

constexpr size_t kPiece = 4096;

class Quotient {
 public:
  Quotient(const r1cs::Circuit& circuit, const r1cs::Witness& witness, int partition, Work& work)
      : circuit_(circuit),
        witness_(witness),
        partition_(partition),
        work_(work),
        log_n_(circuit.log_domain()),
        over_n_(Fr(circuit.domain()).inverse()) {}

  // With the coset g * <w>: h = (interpolate(A * B on the coset) - interpolate(c)) / (g^n - 1).
  Pages<Fr::Limbs> coefficients() {
    Pages<Fr> a = evaluate(r1cs::kA);
    Pages<Fr> b = evaluate(r1cs::kB);
    Pages<Fr> c = evaluate(r1cs::kC);
    const ScopedSpan span(work_, Phase::kNtt, partition_);
    const Fr shift(7);
    const Fr scale = over_n_ * (shift.pow(a.size()) - Fr::one()).inverse();
    const Transforms transforms(log_n_);
    Pages<Fr> factors(a.size());
    fill_reversed_powers(factors, shift, over_n_);
    for (Pages<Fr>* values : {&a, &b}) {
      scale_coefficients(transforms, *values, [&](size_t j) { return factors[j]; });
    }
    for_indices(a.size(), kPiece, [&](size_t i) { a[i] *= b[i]; });
    b = {};
    for (Pages<Fr>* values : {&a, &c}) {
      work_.checkpoint();
      transforms.inverse.to_reversed<Fr>(*values);
    }
    fill_reversed_powers(factors, shift.inverse());
    Pages<Fr::Limbs> scalars(a.size());
    for_indices(a.size(), kPiece, [&](size_t j) {
      scalars[reverse_bits(j, log_n_)] = ((a[j] * factors[j] - c[j]) * scale).to_limbs();
    });
    return scalars;
  }

  Pages<Fr::Limbs> cross_terms(uint32_t version) {
    const Pages<Fr> a = evaluate(r1cs::kA);
    const Pages<Fr> b = evaluate(r1cs::kB);
    const ScopedSpan span(work_, Phase::kNtt, partition_);
    const Transforms transforms(log_n_);
    const auto slope = [&](const Pages<Fr>& values) {
      Pages<Fr> result(values.size());
      std::ranges::copy(values, result.begin());
      scale_coefficients(transforms, result, [&](size_t j) { return Fr(reverse_bits(j, log_n_)); });
      return result;
    };
    const Pages<Fr> a_slope = slope(a);
    const Pages<Fr> b_slope = slope(b);
    const groth16::RowOffsets offsets(circuit_, version);
    Pages<Fr::Limbs> scalars(circuit_.rows);
    for_pieces(scalars.size(), kPiece, [&](size_t begin, size_t end) {
      std::vector<groth16::RowOffset> rows(end - begin);
      offsets.copy(begin, rows);
      for (size_t i = begin; i < end; ++i) {
        const Fr for_b = a[i] - rows[i - begin].element(r1cs::kA);
        const Fr for_a = b[i] - rows[i - begin].element(r1cs::kB);
        scalars[i] = ((for_b * b_slope[i] + for_a * a_slope[i]) * over_n_).to_limbs();
      }
    });
    return scalars;
  }

 private:
  struct Transforms {
    explicit Transforms(unsigned log_n)
        : forward(Fr::root_of_unity(log_n), log_n),
          inverse(Fr::root_of_unity(log_n).inverse(), log_n) {}

    Ntt forward;
    Ntt inverse;
  };

  Pages<Fr> evaluate(r1cs::Side side) {
    work_.checkpoint();
    const ScopedSpan span(work_, Phase::kEvaluate, partition_);
    Pages<Fr> values(circuit_.domain());
    for_indices(circuit_.instances.size(), 4, [&](size_t index) {
      const r1cs::Instance& instance = circuit_.instances[index];
      for (uint32_t row = 0; row < circuit_.shape_of(instance).rows(); ++row) {
        values[instance.first_row + row] = evaluate_row(circuit_, witness_, instance, side, row);
      }
    });
    return values;
  }

  // Interpolates, multiplies n times the coefficient at reversed position j by factor(j), and
  // evaluates again.
  template <class Factor>
  void scale_coefficients(const Transforms& transforms, std::span<Fr> values, Factor factor) {
    work_.checkpoint();
    transforms.inverse.to_reversed(values);
    for_indices(values.size(), kPiece, [&](size_t j) { values[j] *= factor(j); });
    work_.checkpoint();
    transforms.forward.from_reversed(values);
  }

  const r1cs::Circuit& circuit_;
  const r1cs::Witness& witness_;
  int partition_;
  Work& work_;
  unsigned log_n_;
  Fr over_n_;
};

}  // namespace

Pages<Fr::Limbs> quotient_scalars(const r1cs::Circuit& circuit, const r1cs::Witness& witness,
                                  uint32_t derived_version, int partition, Work& work) {
  Quotient quotient(circuit, witness, partition, work);
  return derived_version > 0 ? quotient.cross_terms(derived_version) : quotient.coefficients();
}

// Five vectors and two half-size tables of twiddles.
uint64_t quotient_bytes(const r1cs::Circuit& circuit) { return 6 * sizeof(Fr) * circuit.domain(); }

}  // namespace filprove::cpu
