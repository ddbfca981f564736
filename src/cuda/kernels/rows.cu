// Each job is two kernels: a thread for each small row, in integers, and a block for each
// instance's general rows, in the field.
#include "cuda/kernels/rows.h"

#include <bit>

#include "cuda/arith/quarters.h"
#include "cuda/kernels/lanes.h"
#include "cuda/kernels/scalar_planes.h"

namespace filprove::cuda {
namespace {

FILPROVE_HOST_DEVICE Scalar times_integer(const Scalar& value, int32_t factor) {
  const Scalar product =
      Scalar::below_modulus(times_small(value.limbs, factor < 0 ? -factor : factor));
  return factor < 0 ? -product : product;
}

// One instance's rows on the witness.
class InstanceRows {
 public:
  FILPROVE_HOST_DEVICE InstanceRows(const RowRange& range, uint32_t index)
      : range_(range),
        instance_(range.circuit.instances[index]),
        shape_(range.circuit.templates[instance_.shape]),
        borrowed_(shape_.borrowed),
        index_(index) {}

  static FILPROVE_HOST_DEVICE InstanceRows around(const RowRange& range, uint32_t row) {
    uint32_t index = range.circuit.row_index[row / CircuitView::kIndexedRows];
    while (range.circuit.instances[index + 1].first_row <= row) ++index;
    return {range, index};
  }

  [[nodiscard]] FILPROVE_HOST_DEVICE const TemplateView& shape() const { return shape_; }
  [[nodiscard]] FILPROVE_HOST_DEVICE uint32_t first_row() const { return instance_.first_row; }

  // By the row's number in the circuit.
  [[nodiscard]] FILPROVE_HOST_DEVICE SmallRow small(r1cs::Side side, uint32_t row) const {
    const SmallRow* rows = shape_.matrices[side].small_rows;
    if (rows == nullptr) return {};
    return std::bit_cast<SmallRow>(load(as<Quad>(rows + (row - instance_.first_row))));
  }

  [[nodiscard]] FILPROVE_HOST_DEVICE groth16::RowOffset offset(uint32_t row) const {
    return range_.circuit.offsets[range_.circuit.first_offset[index_] + (row - first_row())];
  }

  [[nodiscard]] FILPROVE_HOST_DEVICE int32_t value(const SmallRow& row) const {
    int32_t sum = row.constant;
    FILPROVE_UNROLL
    for (const uint32_t term : row.terms) {
      if (term != 0) sum += static_cast<int8_t>(term) * bit(variable(term >> 8));
    }
    return sum;
  }

  // Of every `step`-th term of a general row, from term `first` on.
  [[nodiscard]] FILPROVE_HOST_DEVICE Scalar sum(r1cs::Side side, uint32_t general, uint32_t first,
                                                uint32_t step) const {
    const WitnessView& witness = range_.witness;
    const MatrixView matrix = shape_.matrices[side];
    const Scalar* coefficients = as<Scalar>(shape_.coefficients);
    const uint32_t end = matrix.row_starts[general + 1];
    Scalar total{};
    FILPROVE_ROLLED
    for (uint32_t i = matrix.row_starts[general] + first; i < end; i += step) {
      const r1cs::Term term = matrix.terms[i];
      const r1cs::Variable at = variable(term.local);
      const Fr* value = nullptr;  // stays null for a 1
      if (at > r1cs::kOne) {
        value = witness.inputs + (at - r1cs::kInputFlag);
      } else if (at < r1cs::kOne) {
        const r1cs::BitmapWord word = range_.circuit.is_field[at / 32];
        const int32_t is_set = bit(at);
        if (word.test(at)) {
          value = witness.fields + (word.rank(at) - witness.first_field);
        } else if (is_set == 0) {
          continue;
        }
      }
      Scalar product = load(coefficients + term.coefficient);
      if (value != nullptr) product = product * load(as<Scalar>(value));
      total = total + product;
    }
    return total;
  }

  // Of all its terms, by a whole warp.
  [[nodiscard]] FILPROVE_HOST_DEVICE Scalar warp_sum(r1cs::Side side, uint32_t general) const {
    PerLane<Scalar> total;
    each_lane([&](uint32_t lane) { total[lane] = sum(side, general, lane, kLanes); });
    FILPROVE_ROLLED
    for (uint32_t mask = 1; mask < kLanes; mask *= 2) {
      PerLane<Scalar> other;
      FILPROVE_UNROLL
      for (int i = 0; i < Scalar::kLimbs; ++i) {
        PerLane<uint32_t> word;
        each_lane([&](uint32_t lane) { word[lane] = total[lane].limbs[i]; });
        word = exchange(word, mask);
        each_lane([&](uint32_t lane) { other[lane].limbs[i] = word[lane]; });
      }
      each_lane([&](uint32_t lane) { total[lane] = total[lane] + other[lane]; });
    }
    return total[0];  // which every lane has
  }

 private:
  [[nodiscard]] FILPROVE_HOST_DEVICE r1cs::Variable variable(uint32_t local) const {
    return instance_.variable(local, borrowed_, range_.circuit.wires);
  }
  [[nodiscard]] FILPROVE_HOST_DEVICE int32_t bit(r1cs::Variable at) const {
    return range_.witness.bits[at / 32] >> (at % 32) & 1;
  }

  const RowRange& range_;
  r1cs::Instance instance_;
  const TemplateView& shape_;
  uint32_t borrowed_;
  uint32_t index_;
};

struct Evaluate {
  static constexpr int kGeneralBlocks = 8;

  FILPROVE_HOST_DEVICE void small(const RowRange& range, uint32_t row) const {
    const auto rows = InstanceRows::around(range, row);
    const SmallRow terms = rows.small(side, row);
    const int32_t value = rows.value(terms);
    const bool is_coded =
        codes != nullptr && terms.is_small && value > kInVector && value <= INT8_MAX;
    if (codes != nullptr) codes[row] = is_coded ? static_cast<int8_t>(value) : kInVector;
    if (terms.is_small && !is_coded) out[row] = times_integer(Scalar::one(), value);
  }

  template <class Sum>
  [[nodiscard]] FILPROVE_HOST_DEVICE Scalar general(const InstanceRows& /*rows*/, uint32_t /*row*/,
                                                    const Sum& sum) const {
    return sum(side);
  }
  FILPROVE_HOST_DEVICE void put(uint32_t row, const Scalar& value) const { out[row] = value; }

  r1cs::Side side;
  Scalar* out;
  int8_t* codes;
};

struct CrossTerms {
  static constexpr int kGeneralBlocks = 6;

  FILPROVE_HOST_DEVICE void small(const RowRange& range, uint32_t row) const {
    // First, so that they arrive while the row is looked up.
    const Scalar for_a = b_slope_in(row);
    const Scalar for_b = load(a_slope + row);
    const auto rows = InstanceRows::around(range, row);
    const SmallRow a = rows.small(r1cs::kA, row);
    const SmallRow b = rows.small(r1cs::kB, row);
    const groth16::RowOffset offset = rows.offset(row);
    const Scalar value = times_integer(for_a, rows.value(a) - offset.a) +
                         times_integer(for_b, rows.value(b) - offset.b);
    if (a.is_small) put(row, value);
  }

  template <class Sum>
  [[nodiscard]] FILPROVE_HOST_DEVICE Scalar general(const InstanceRows& rows, uint32_t row,
                                                    const Sum& sum) const {
    Scalar total{};
    FILPROVE_ROLLED
    for (int turn = 0; turn < 2; ++turn) {
      const bool is_a = turn == 0;
      Scalar value = sum(is_a ? r1cs::kA : r1cs::kB);
      const int32_t offset = is_a ? rows.offset(row).a : rows.offset(row).b;
      if (offset != 0) value = value - times_integer(Scalar::one(), offset);
      total = total + value * (is_a ? b_slope_in(row) : load(a_slope + row));
    }
    return total;
  }
  FILPROVE_HOST_DEVICE void put(uint32_t row, const Scalar& value) const {
    if (out.words != nullptr) {
      store(out, row, value.limbs);
    } else {
      a_slope[row] = value;
    }
  }

  [[nodiscard]] FILPROVE_HOST_DEVICE Scalar b_slope_in(uint32_t row) const {
    const Fr* place = b_slope.place(row);
    return place != nullptr ? load(as<Scalar>(place)) : Scalar{};
  }

  Scalar* a_slope;
  StashView b_slope;
  ScalarsView out;
};

// A warp for each word.
struct SlopeRows {
  static constexpr uint32_t kWarps = kBlockThreads / kLanes;

  FILPROVE_HOST_DEVICE void operator()(const Block<kBlockThreads>& block) const {
    each_warp<kWarps, kWarps>([&](uint32_t warp) {
      const uint32_t index = (block.index * kWarps) + warp;
      if (index > range.end / kLanes) return;
      PerLane<uint32_t> word;
      each_lane([&](uint32_t lane) { word[lane] = is_kept((index * kLanes) + lane) << lane; });
      FILPROVE_UNROLL
      for (uint32_t mask = 1; mask < kLanes; mask *= 2) {
        const PerLane<uint32_t> other = exchange(word, mask);
        each_lane([&](uint32_t lane) { word[lane] |= other[lane]; });
      }
      each_lane([&](uint32_t lane) {
        if (lane > 0) return;
        kept[index] = word[lane];
        counts[index] = r1cs::BitmapWord{word[lane], word[lane] >> 31}.rank(31);
      });
    });
  }

  [[nodiscard]] FILPROVE_HOST_DEVICE uint32_t is_kept(uint32_t row) const {
    if (row >= range.end) return 0;
    const auto rows = InstanceRows::around(range, row);
    const SmallRow a = rows.small(r1cs::kA, row);
    return !a.is_small || rows.value(a) != rows.offset(row).a ? 1 : 0;
  }

  RowRange range;
  uint32_t* kept;
  uint32_t* counts;
};

template <class Job>
struct SmallRows {
  FILPROVE_HOST_DEVICE void operator()(uint32_t thread) const {
    job.small(range, range.begin + thread);
  }

  RowRange range;
  Job job;
};

template <class Job>
struct GeneralRows {
  static constexpr uint32_t kWarps = kBlockThreads / kLanes;

  FILPROVE_HOST_DEVICE void operator()(const Block<kBlockThreads>& block) const {
    const InstanceRows rows(range, range.first_instance + block.index);
    const TemplateView& shape = rows.shape();
    const auto number = [&](uint32_t i) { return rows.first_row() + shape.general_rows[i]; };
    const auto result = [&](uint32_t i, const auto& sum) {
      return job.general(rows, number(i), sum);
    };
    each_warp<kWarps, kWarps>([&](uint32_t warp) {
      FILPROVE_ROLLED
      for (uint32_t i = warp; i < shape.long_count; i += kWarps) {
        const Scalar value = result(i, [&](r1cs::Side side) { return rows.warp_sum(side, i); });
        sync_lanes();
        each_lane([&](uint32_t lane) {
          if (lane == 0) job.put(number(i), value);
        });
      }
      each_lane([&](uint32_t lane) {
        FILPROVE_ROLLED
        for (uint32_t i = shape.long_count + (warp * kLanes) + lane; i < shape.general_count;
             i += kBlockThreads) {
          job.put(number(i), result(i, [&](r1cs::Side side) { return rows.sum(side, i, 0, 1); }));
        }
      });
    });
  }

  RowRange range;
  Job job;
};

template <class Job>
void enqueue(Stream& stream, const RowRange& rows, const Job& job) {
  if (rows.takes_small) launch<8>(stream, rows.end - rows.begin, SmallRows<Job>{rows, job});
  if (!rows.takes_general) return;
  launch_blocks<Job::kGeneralBlocks, kBlockThreads>(stream, rows.instances, 0,
                                                    GeneralRows<Job>{rows, job});
}

}  // namespace

void enqueue_rows(Stream& stream, const RowRange& rows, r1cs::Side side, Fr* out, int8_t* codes) {
  enqueue(stream, rows, Evaluate{side, as<Scalar>(out), codes});
}

void enqueue_slope_rows(Stream& stream, const RowRange& rows, uint32_t* kept, uint32_t* counts) {
  launch_blocks<8, kBlockThreads>(stream, (rows.end / kBlockThreads) + 1, 0,
                                  SlopeRows{rows, kept, counts});
}

void enqueue_cross_terms(Stream& stream, const RowRange& rows, Fr* a_slope,
                         const StashView& b_slope, const ScalarsView& out) {
  enqueue(stream, rows, CrossTerms{as<Scalar>(a_slope), b_slope, out});
}

}  // namespace filprove::cuda
