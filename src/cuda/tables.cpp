#include "cuda/tables.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "cuda/arith/fixed_factor.h"
#include "cuda/plan/circuit_plan.h"
#include "groth16/bit_checks.h"
#include "math/digits.h"
#include "math/parallel.h"
#include "math/powers.h"

namespace filprove::cuda {
namespace {

// Places arrays in device memory, or only counts them.
class Placer {
 public:
  Placer(Step* step, Arena& arena) : step_(step), arena_(arena) {}

  template <class T>
  const T* copy(const std::vector<T>& values) {
    return step_ != nullptr ? step_->upload(arena_, values) : arena_.take<T>(values.size());
  }
  // fill(vector) is called only if the values are needed.
  template <class T, class Fill>
  const T* make(size_t count, const Fill& fill) {
    if (step_ == nullptr) return arena_.take<T>(count);
    std::vector<T> values(count);
    fill(values);
    return copy(values);
  }

 private:
  Step* step_;
  Arena& arena_;
};

// fill(table, weight, is_low) sets each entry from its index, which counts in units of `weight`.
// In reversed order the low bits of a position are the high bits of its number.
template <class Fill>
SplitTable split_table(Placer& placer, unsigned log_size, bool reversed, const Fill& fill) {
  const uint32_t low_bits = (log_size + 1) / 2;
  const uint64_t low_size = 1U << low_bits;
  const uint64_t high_size = 1U << (log_size - low_bits);
  return {
      placer.make<Fr>(low_size, [&](auto& table) { fill(table, reversed ? high_size : 1, true); }),
      placer.make<Fr>(high_size, [&](auto& table) { fill(table, reversed ? 1 : low_size, false); }),
      low_bits};
}

SplitTable reversed_powers(Placer& placer, unsigned log_size, const Fr& base, const Fr& factor) {
  return split_table(placer, log_size, true,
                     [&](std::span<Fr> table, uint64_t weight, bool is_low) {
                       fill_reversed_powers(table, base.pow(weight), is_low ? factor : Fr::one());
                     });
}

NttRoot root_tables(Placer& placer, unsigned log_size, const Fr& root) {
  const uint32_t count = NttRoot::twiddle_count(log_size);
  const auto* twiddles = placer.make<FixedFactor>(count, [&](std::span<FixedFactor> table) {
    std::vector<Fr> powers(count);
    fill_reversed_powers(powers, root.pow((1U << (log_size - 1)) / count));
    for_indices(count, 1024,
                [&](size_t i) { table[i] = FixedFactor::of(std::bit_cast<Scalar>(powers[i])); });
  });
  return {log_size, twiddles,
          split_table(placer, log_size, false, [&](std::span<Fr> table, uint64_t weight, bool) {
            const Fr step = root.pow(weight);
            Fr power = Fr::one();
            for (Fr& entry : table) entry = std::exchange(power, power * step);
          })};
}

MatrixView place_matrix(Placer& placer, const r1cs::Template& shape, r1cs::Side side) {
  const r1cs::Matrix& matrix = shape.matrices[side];
  const auto by_length = [&](std::vector<uint32_t>& order) {
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, std::greater(), [&](uint32_t row) {
      return std::bit_width(matrix.row(row).size() / 6);
    });
    for (uint32_t& row : order) {
      if (groth16::checks_a_bit(shape, row)) row |= MatrixView::kChecksABit;
    }
  };
  return {placer.copy(matrix.row_starts), placer.copy(matrix.terms),
          placer.make<uint32_t>(matrix.row_starts.size() - 1, by_length)};
}

CircuitView place_circuit(Placer& placer, const r1cs::Circuit& circuit) {
  std::vector<TemplateView> templates;
  for (const auto& shape : circuit.templates) {
    TemplateView& view = templates.emplace_back(shape->borrowed, placer.copy(shape->coefficients));
    for (const r1cs::Side side : r1cs::kSides) {
      view.matrices[side] = place_matrix(placer, *shape, side);
    }
  }
  const auto instances = [&](std::vector<r1cs::Instance>& all) {
    std::ranges::copy(circuit.instances, all.begin());
    all.back().first_row = circuit.rows;
  };
  const auto row_index = [&](std::vector<uint32_t>& index) {
    uint32_t instance = 0;
    for (size_t i = 0; i < index.size(); ++i) {
      while (instance + 1 < circuit.instances.size() &&
             circuit.instances[instance + 1].first_row <= i * CircuitView::kIndexedRows) {
        ++instance;
      }
      index[i] = instance;
    }
  };
  return {placer.copy(templates),
          placer.make<r1cs::Instance>(circuit.instances.size() + 1, instances),
          placer.make<uint32_t>((circuit.rows / CircuitView::kIndexedRows) + 1, row_index),
          placer.copy(circuit.wires),
          placer.copy(circuit.is_field.words()),
          circuit.rows};
}

std::vector<uint32_t> lowest_fields(const r1cs::Circuit& circuit) {
  std::vector<uint32_t> lowest(circuit.instances.size());
  r1cs::Variable variable = circuit.aux;
  for (size_t i = lowest.size(); i-- > 0;) {
    const r1cs::Instance& instance = circuit.instances[i];
    // Inputs are numbered above all aux variables, so they never count.
    variable = std::min(variable, instance.first_aux);
    for (uint32_t local = 0; local < circuit.shape_of(instance).borrowed; ++local) {
      variable = std::min(variable, circuit.wires[instance.first_wire + local]);
    }
    lowest[i] = circuit.is_field.rank(variable);
  }
  return lowest;
}

}  // namespace

DomainTables::DomainTables(unsigned log_size, Step* step, Arena& arena) {
  Placer placer(step, arena);
  const Fr root = Fr::root_of_unity(log_size);
  forward = root_tables(placer, log_size, root);
  inverse = root_tables(placer, log_size, root.inverse());
  onto_coset = reversed_powers(placer, log_size, Fr(kCosetShift), Fr(1U << log_size).inverse());
  off_coset = reversed_powers(placer, log_size, Fr(kCosetShift).inverse(), Fr::one());
  const Fr unit = Fr(1U << log_size).inverse() * std::bit_cast<Fr>(Fr::Limbs{1});
  degree = split_table(placer, log_size, true, [&](std::span<Fr> table, uint64_t weight, bool) {
    for (uint32_t i = 0; i < table.size(); ++i) {
      table[i] = unit * Fr(weight * reverse_bits(i, std::countr_zero(table.size())));
    }
  });
  degree.additive = true;
}

CircuitTables::CircuitTables(const r1cs::Circuit& circuit, Step* step, Arena& arena)
    : domain(circuit.log_domain(), step, arena) {
  Placer placer(step, arena);
  view = place_circuit(placer, circuit);
  members[groth16::kL] = {nullptr, view.is_field, circuit.is_field.count()};
  for (const groth16::Query query : {groth16::kA, groth16::kB1}) {
    const r1cs::Bitmap& all = *groth16::query_members(circuit, query);
    members[query].all = placer.copy(all.words());
    if (!CircuitSize::of(circuit).is_mostly_bits()) continue;
    members[query].fields = placer.make<r1cs::BitmapWord>(all.words().size(), [&](auto& words) {
      const r1cs::Bitmap fields = all & circuit.is_field;
      words = fields.words();
      members[query].field_count = fields.count();
    });
  }
  members[groth16::kB2] = members[groth16::kB1];
  if (step != nullptr) lowest_field = lowest_fields(circuit);
}

uint64_t CircuitTables::bytes(const r1cs::Circuit& circuit) {
  Arena counter;
  const CircuitTables tables(circuit, nullptr, counter);
  return counter.used();
}

}  // namespace filprove::cuda
