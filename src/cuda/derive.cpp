// With sums over j below n - 1, a derived key has
//   H'_i = sum w^(-ij) H_j / n^2, and
//   L'_v = L_v + sum over rows i of B[i, v] U_i + C[i, v] Q_i, where
//   U_i = sum j w^(-ij) W_j / n, W_j = sum over bit checks i of w^(ij) H'_i, and
//   Q_i = -sum j w^(-ij) H_j / n^2.
// That is four NTTs over points, which take turns in one array.
#include <algorithm>
#include <numeric>

#include "cuda/bases.h"
#include "cuda/kernels/key_points.h"
#include "cuda/key_points.h"
#include "groth16/bit_checks.h"
#include "math/parallel.h"

namespace filprove::cuda {
namespace {

constexpr uint32_t kBatch = 1 << 20;

// A template's matrix by columns.
r1cs::Matrix transposed(const r1cs::Template& shape, r1cs::Side side) {
  const r1cs::Matrix& rows = shape.matrices[side];
  r1cs::Matrix columns{std::vector<uint32_t>(shape.borrowed + shape.allocated() + 1), rows.terms};
  for (const r1cs::Term& term : rows.terms) ++columns.row_starts[term.local + 1];
  std::partial_sum(columns.row_starts.begin(), columns.row_starts.end(),
                   columns.row_starts.begin());
  std::vector<uint32_t> next = columns.row_starts;
  for (uint32_t row = 0; row < shape.rows(); ++row) {
    for (const r1cs::Term& term : rows.row(row)) {
      columns.terms[next[term.local]++] = {row, term.coefficient};
    }
  }
  return columns;
}

uint64_t bytes_needed(const r1cs::Circuit& circuit) {
  uint64_t bytes = (sizeof(G1Affine) * (uint64_t{circuit.domain()} + kBatch)) +
                   (circuit.domain() / 4) + std::span(circuit.instances).size_bytes() +
                   (8 * Arena::kAlignment);
  for (const auto& shape : circuit.templates) {
    bytes += std::span(shape->coefficients).size_bytes() +
             std::span(shape->matrices[r1cs::kB].terms).size_bytes() +
             std::span(shape->matrices[r1cs::kC].terms).size_bytes() +
             (sizeof(uint32_t) * (shape->borrowed + shape->allocated())) + (4 * Arena::kAlignment);
  }
  return bytes;
}

class Derivation {
 public:
  Derivation(Step& step, const groth16::ProvingKey& plain, groth16::PointSink& sink, Arena arena)
      : step_(step),
        plain_(plain),
        circuit_(*plain.circuit),
        sink_(sink),
        arena_(arena),
        points_(arena_.take<G1Affine>(circuit_.domain())),
        batch_(arena_.take<G1Affine>(kBatch)),
        flag_(arena_.take<uint32_t>(1)),
        total_((uint64_t{circuit_.domain()} * ((2 * circuit_.log_domain()) + 4)) - 2 +
               (2 * (circuit_.wires.size() + circuit_.aux))) {}

  void run() {
    const uint32_t n = circuit_.domain();
    const Fr over_n = Fr(n).inverse();
    const Fr root = Fr::root_of_unity(circuit_.log_domain());
    read_h(over_n.square(), Fr());
    transform(root.inverse(), false);
    in_batches(n, [&](IndexRange range) {
      step_.stream().copy(batch_, points_ + range.first, range.count * sizeof(G1Affine));
      sink_.write(range.first, encoded_batch(range.count));
    });

    Arena passing = arena_;
    const r1cs::Bitmap checks = groth16::bit_checks(circuit_);
    enqueue_keep_members(step_.stream(), step_.upload(passing, checks.words()), points_, n);
    transform(root, true);
    in_batches(n, [&](IndexRange range) {
      enqueue_weighted_reversal(step_.stream(), nullptr, range, Fr(), over_n, circuit_.log_domain(),
                                points_);
    });
    transform(root.inverse(), false);
    write_l(r1cs::kB, plain_.queries[groth16::kL], {});

    read_h(Fr(), -over_n.square());
    transform(root.inverse(), false);
    write_l(r1cs::kC, sink_.written(n, circuit_.aux),
            sink_.written(uint64_t{n} + circuit_.aux, circuit_.inputs));
  }

 private:
  template <class Body>
  void in_batches(uint32_t count, const Body& body) {
    for (uint32_t first = 0; first < count; first += kBatch) {
      const IndexRange range{first, std::min(kBatch, count - first)};
      body(range);
      step_.pace();
      step_.work().progress("deriving the key", done_ += range.count, total_);
    }
  }

  void read(const groth16::PointArray& from, IndexRange range) {
    Bases(from, G1Affine::kBytes)
        .read_checked(step_, range.first, range.count, reinterpret_cast<std::byte*>(batch_), flag_);
  }

  // (constant + slope j) H_j, in reversed order.
  void read_h(const Fr& constant, const Fr& slope) {
    step_.stream().clear(points_ + circuit_.domain() - 1, sizeof(G1Affine));
    in_batches(circuit_.domain() - 1, [&](IndexRange range) {
      read(plain_.queries[groth16::kH], range);
      enqueue_weighted_reversal(step_.stream(), batch_, range, constant, slope,
                                circuit_.log_domain(), points_);
    });
  }

  void transform(const Fr& root, bool to_reversed) {
    const unsigned log_size = circuit_.log_domain();
    for (unsigned turn = 0; turn < log_size; ++turn) {
      const PointLevel level{log_size, to_reversed ? log_size - 1 - turn : turn, to_reversed};
      in_batches(circuit_.domain() / 2, [&](IndexRange range) {
        enqueue_point_butterflies(step_.stream(), points_, root, level, range);
      });
    }
  }

  std::span<uint8_t> encoded_batch(uint32_t count) {
    bytes_.resize(count * G1Affine::kBytes);
    enqueue_encode(step_.stream(), batch_, count);
    step_.download(bytes_.data(), batch_, bytes_.size());
    return bytes_;
  }

  ColumnSums upload_columns(r1cs::Side side) {
    Arena arena = arena_;
    std::vector<ColumnsView> views;
    for (const auto& shape : circuit_.templates) {
      const r1cs::Matrix columns = transposed(*shape, side);
      views.push_back({shape->borrowed, step_.upload(arena, shape->coefficients),
                       step_.upload(arena, columns.row_starts),
                       step_.upload(arena, columns.terms)});
    }
    return {step_.upload(arena, views), step_.upload(arena, circuit_.instances),
            static_cast<uint32_t>(circuit_.instances.size()), points_};
  }

  // What each variable gets from the instances that borrow it, by ascending variable.
  std::vector<std::pair<r1cs::Variable, G1>> borrowed_sums(ColumnSums columns) {
    columns.of_wires = true;
    std::vector<G1Affine> by_wire(circuit_.wires.size());
    in_batches(by_wire.size(), [&](IndexRange range) {
      step_.stream().clear(batch_, range.count * sizeof(G1Affine));
      enqueue_column_sums(step_.stream(), columns, range, batch_);
      step_.download(&by_wire[range.first], batch_, range.count * sizeof(G1Affine));
    });
    std::vector<uint32_t> order(by_wire.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, {}, [&](uint32_t wire) { return circuit_.wires[wire]; });
    std::vector<std::pair<r1cs::Variable, G1>> sums;
    for (const uint32_t wire : order) {
      if (by_wire[wire].is_identity()) continue;
      const r1cs::Variable variable = circuit_.wires[wire];
      if (sums.empty() || sums.back().first != variable) sums.emplace_back(variable, G1());
      sums.back().second += by_wire[wire];
    }
    return sums;
  }

  // Writes these bases plus the side's transpose of the points. Inputs may start without any.
  void write_l(r1cs::Side side, const groth16::PointArray& aux, const groth16::PointArray& inputs) {
    const ColumnSums columns = upload_columns(side);
    const auto borrowed = borrowed_sums(columns);
    // Adds the borrowed sums to the encoded points of the variables from `first` on.
    const auto write = [&](std::span<uint8_t> bytes, r1cs::Variable first) {
      const auto from = [&](uint64_t variable) {
        return std::ranges::partition_point(borrowed,
                                            [&](const auto& sum) { return sum.first < variable; });
      };
      const std::span sums(from(first), from(first + (bytes.size() / G1Affine::kBytes)));
      for_indices(sums.size(), 64, [&](size_t i) {
        const auto at =
            bytes.subspan((sums[i].first - first) * G1Affine::kBytes).first<G1Affine::kBytes>();
        const auto point = G1Affine::decode(at);
        if (!point) fail(Fault::kDevice, "the GPU made a point that is not on the curve");
        (G1(*point) + sums[i].second).to_affine().encode(at);
      });
      sink_.write(uint64_t{circuit_.domain()} + std::min(first, circuit_.aux), bytes);
    };
    in_batches(circuit_.aux, [&](IndexRange range) {
      read(aux, range);
      enqueue_column_sums(step_.stream(), columns, range, batch_);
      write(encoded_batch(range.count), range.first);
    });
    step_.stream().clear(batch_, circuit_.inputs * sizeof(G1Affine));
    if (inputs.count > 0) read(inputs, {0, inputs.count});
    write(encoded_batch(circuit_.inputs), r1cs::kInputFlag);
  }

  Step& step_;
  const groth16::ProvingKey& plain_;
  const r1cs::Circuit& circuit_;
  groth16::PointSink& sink_;
  Arena arena_;
  G1Affine* points_;
  G1Affine* batch_;
  uint32_t* flag_;
  std::vector<uint8_t> bytes_;
  uint64_t done_ = 0;
  uint64_t total_;
};

}  // namespace

void derive(Device& device, const groth16::ProvingKey& plain, groth16::PointSink& sink,
            Work& work) {
  const uint64_t bytes = bytes_needed(*plain.circuit);
  device.require(bytes, "deriving this key");
  Step step(device, work);
  Derivation(step, plain, sink, device.scratch(bytes, bytes)).run();
}

}  // namespace filprove::cuda
