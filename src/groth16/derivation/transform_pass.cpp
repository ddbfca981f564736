#include "groth16/derivation/transform_pass.h"

#include "math/digits.h"
#include "math/parallel.h"

namespace filprove::groth16::derivation {
namespace {

// Appends the steps that transform the columns of a matrix at `first` and leave its rows in
// bit-reversed order. `root` has the order `height`.
//
// It is the split-radix algorithm, which takes the fewest products. After a whole block's
// butterflies its low half is a whole block again. Its high half gets a quarter turn in place of
// twiddles, and after one more level the twiddles w^k and w^3k make two whole blocks of it.
void append_columns(std::vector<PointProgram::Step>& steps, uint32_t first, uint32_t height,
                    uint32_t width, const Fr& root) {
  std::vector<Fr> powers(height, Fr::one());
  for (uint32_t k = 1; k < height; ++k) powers[k] = powers[k - 1] * root;
  const auto row = [&](uint32_t index) { return first + (index * width); };

  std::vector<bool> is_whole = {true};
  for (uint32_t half = height / 2; half > 0; half /= 2) {
    QuarterTurns turns{.width = width, .root = powers[height / 4]};
    Products twiddles{.width = width};
    std::vector<bool> halves;
    for (uint32_t block = 0; block < is_whole.size(); ++block) {
      const uint32_t low = 2 * half * block;
      const uint32_t high = low + half;
      halves.insert(halves.end(), {true, !is_whole[block]});
      if (is_whole[block]) {
        for (uint32_t k = 0; k < half / 2; ++k) turns.firsts.push_back(row(high + (half / 2) + k));
        continue;
      }
      const uint32_t stride = height / (4 * half);
      for (uint32_t k = 1; k < half; ++k) {
        twiddles.tasks.push_back({powers[k * stride], row(low + k), row(low + k)});
        twiddles.tasks.push_back({powers[3 * k * stride], row(high + k), row(high + k)});
      }
    }
    is_whole = std::move(halves);
    steps.emplace_back(Butterflies{first, height * width, half * width});
    steps.emplace_back(std::move(turns));
    steps.emplace_back(std::move(twiddles));
  }
}

class TransformPass : public Pass {
 public:
  TransformPass(const TransformSpec& spec, uint32_t piece_points)
      : Pass(spec.to),
        spec_(spec),
        points_(piece_points),
        height_(1U << spec.log_height),
        width_(piece_points / height_),
        columns_(spec.to.count / height_) {}

  [[nodiscard]] uint32_t pieces() const override { return columns_ / width_; }

  [[nodiscard]] Piece piece(uint32_t index) const override {
    const uint32_t column = index * width_;
    Piece piece{.program = {.size = points_, .inputs = points_, .outputs = points_}};
    Products scalings;
    std::vector<RowOffset> factors(width_, {1, 1});
    for (uint32_t row = 0; row < height_; ++row) {
      const uint32_t first = (row * columns_) + column;
      piece.reads.push_back(spec_.from.part(first, width_));
      const auto [offsets, side] = spec_.times;
      if (offsets != nullptr) offsets->copy(first, factors);
      for (uint32_t k = 0; k < width_; ++k) {
        const uint32_t point = (row * width_) + k;
        if (first + k >= spec_.from.count || factors[k].of(side) == 0) {
          piece.cleared.push_back(point);
        } else if (factors[k].of(side) != 1) {
          scalings.tasks.push_back({factors[k].element(side), point, point});
        }
      }
    }
    PointProgram& program = piece.program;
    if (!scalings.tasks.empty()) program.steps.emplace_back(std::move(scalings));
    if (spec_.finish)
      append_columns(program.steps, 0, height_, width_, spec_.finish->pow(columns_));
    if (spec_.weigh) append_weights(program, column);
    if (spec_.start) {
      append_columns(program.steps, program.first_output, height_, width_,
                     spec_.start->root.pow(columns_));
      append_twiddles(program, column);
    }
    return piece;
  }

  [[nodiscard]] std::vector<Run> writes(uint32_t index) const override {
    if (spec_.start) return {result().part(uint64_t{index} * points_, points_)};
    std::vector<Run> rows;
    for (uint32_t row = 0; row < height_; ++row) {
      rows.push_back(result().part((reversed(row) * columns_) + (index * width_), width_));
    }
    return rows;
  }

  [[nodiscard]] uint32_t cost() const override {
    return 1 + (spec_.finish ? spec_.log_height : 0) + (spec_.start ? spec_.log_height + 2 : 0);
  }

 private:
  [[nodiscard]] uint32_t reversed(uint32_t row) const {
    return reverse_bits(row, spec_.log_height);
  }

  // Appends a product for each point. They reorder the points, so they move them to the other half
  // of the array. fill(row, tasks) sets one row's scalars, and their places within that half.
  template <class Fill>
  void append_products(PointProgram& program, const Fill& fill) const {
    const uint32_t from = program.first_output;
    program.first_output = points_ - from;
    program.size = 2 * points_;
    Products products{.tasks = std::vector<Products::Task>(points_)};
    for_indices(height_, 64, [&](uint32_t row) {
      const std::span tasks = std::span(products.tasks).subspan(row * width_, width_);
      fill(row, tasks);
      for (uint32_t k = 0; k < width_; ++k) {
        tasks[k].from = from + (row * width_) + k;
        tasks[k].to += program.first_output;
      }
    });
    program.steps.emplace_back(std::move(products));
  }

  void append_weights(PointProgram& program, uint32_t column) const {
    append_products(program, [&](uint32_t stored_row, std::span<Products::Task> tasks) {
      const uint32_t row = spec_.finish ? reversed(stored_row) : stored_row;
      Fr weight((row * columns_) + column);
      for (uint32_t k = 0; k < width_; ++k, weight += Fr::one()) {
        tasks[k] = {.scalar = weight, .to = (row * width_) + k};
      }
    });
  }

  void append_twiddles(PointProgram& program, uint32_t column) const {
    append_products(program, [&](uint32_t stored_row, std::span<Products::Task> tasks) {
      const uint32_t row = reversed(stored_row);
      const Fr step = spec_.start->root.pow(row);
      Fr twiddle = spec_.start->scale * step.pow(column);
      for (uint32_t k = 0; k < width_; ++k, twiddle *= step) {
        tasks[k] = {.scalar = twiddle, .to = (k * height_) + row};
      }
    });
  }

  TransformSpec spec_;
  uint32_t points_;
  uint32_t height_;
  uint32_t width_;  // of a piece
  uint32_t columns_;
};

}  // namespace

std::unique_ptr<Pass> transform_pass(const TransformSpec& spec, uint32_t piece_points) {
  return std::make_unique<TransformPass>(spec, piece_points);
}

}  // namespace filprove::groth16::derivation
