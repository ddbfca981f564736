#include "cuda/kernels/rows.h"

#include "cuda/arith/field.h"
#include "cuda/kernels/launch.h"

namespace filprove::cuda {
namespace {

// The row that a thread evaluates, in the order that suits one side.
class Row {
 public:
  FILPROVE_SHARED Row(const RowRange& range, uint32_t thread, r1cs::Side side) {
    const CircuitView& circuit = range.circuit;
    const uint32_t place = range.begin + thread;
    uint32_t index = circuit.row_index[place / CircuitView::kIndexedRows];
    while (circuit.instances[index + 1].first_row <= place) ++index;
    instance_ = circuit.instances[index];
    entry_ = circuit.templates[instance_.shape].matrices[side].order[place - instance_.first_row];
  }

  [[nodiscard]] FILPROVE_SHARED uint32_t number() const { return instance_.first_row + local(); }
  [[nodiscard]] FILPROVE_SHARED bool checks_a_bit() const { return entry_ != local(); }

  [[nodiscard]] FILPROVE_SHARED Scalar evaluate(const RowRange& range, r1cs::Side side) const {
    const CircuitView& circuit = range.circuit;
    const WitnessView& witness = range.witness;
    const TemplateView& shape = circuit.templates[instance_.shape];
    const MatrixView matrix = shape.matrices[side];
    const uint32_t row = local();
    const Scalar* coefficients = as<Scalar>(shape.coefficients);
    const uint32_t borrowed = shape.borrowed;

    Scalar sum{};
    FILPROVE_ROLLED
    for (uint32_t i = matrix.row_starts[row], end = matrix.row_starts[row + 1]; i < end; ++i) {
      const r1cs::Term term = matrix.terms[i];
      const r1cs::Variable variable = instance_.variable(term.local, borrowed, circuit.wires);
      const Fr* value = nullptr;  // stays null for a 1
      if (variable > r1cs::kOne) {
        value = witness.inputs + (variable - r1cs::kInputFlag);
      } else if (variable < r1cs::kOne) {
        const r1cs::BitmapWord word = circuit.is_field[variable / 32];
        const uint32_t bit = witness.bits[variable / 32] >> (variable % 32) & 1;
        if (word.test(variable)) {
          value = witness.fields + (word.rank(variable) - witness.first_field);
        } else if (bit == 0) {
          continue;
        }
      }
      Scalar product = load(coefficients + term.coefficient);
      if (value != nullptr) product = product * load(as<Scalar>(value));
      sum = sum + product;
    }
    return sum;
  }

 private:
  [[nodiscard]] FILPROVE_SHARED uint32_t local() const { return entry_ & ~MatrixView::kChecksABit; }

  r1cs::Instance instance_;
  uint32_t entry_;
};

struct EvaluateRows {
  FILPROVE_SHARED void operator()(uint32_t thread) const {
    const Row row(range, thread, side);
    out[row.number()] = row.evaluate(range, side);
  }

  RowRange range;
  r1cs::Side side;
  Scalar* out;
};

struct CrossTerms {
  FILPROVE_SHARED void operator()(uint32_t thread) const {
    const Row row(range, thread, r1cs::kA);
    const uint32_t at = row.number();
    Scalar sum{};
    FILPROVE_ROLLED
    for (int turn = 0; turn < 2; ++turn) {
      const bool is_a = turn == 0;
      const Scalar slope = load((is_a ? b_slope : a_slope) + at);
      Scalar value = row.evaluate(range, is_a ? r1cs::kA : r1cs::kB);
      if (is_a && row.checks_a_bit()) value = value - Scalar::one();
      sum = sum + value * slope;
    }
    a_slope[at] = sum;
    if (nonzero != nullptr) nonzero[at] = sum.is_zero() ? 0 : 1;
  }

  RowRange range;
  Scalar* a_slope;
  const Scalar* b_slope;
  uint32_t* nonzero;
};

}  // namespace

void enqueue_rows(Stream& stream, const RowRange& rows, r1cs::Side side, Fr* out) {
  launch<8>(stream, rows.end - rows.begin, EvaluateRows{rows, side, as<Scalar>(out)});
}

void enqueue_cross_terms(Stream& stream, const RowRange& rows, Fr* a_slope, const Fr* b_slope,
                         uint32_t* nonzero) {
  launch<6>(stream, rows.end - rows.begin,
            CrossTerms{rows, as<Scalar>(a_slope), as<Scalar>(b_slope), nonzero});
}

}  // namespace filprove::cuda
