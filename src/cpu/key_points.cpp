#include "cpu/key_points.h"

#include "base/pages.h"
#include "groth16/point_program.h"
#include "math/fixed_base.h"
#include "math/parallel.h"

namespace filprove::cpu {
namespace {

constexpr size_t kPiece = 1024;

// Writes point(i) for each i below `count`, as key files hold them.
template <class Group, class Source>
std::span<const uint8_t> encode_points(size_t count, std::span<uint8_t> bytes,
                                       const Source& point) {
  constexpr size_t kBytes = Affine<Group>::kBytes;
  for_pieces(count, kPiece, [&](size_t begin, size_t end) {
    std::vector<Point<Group>> points(end - begin);
    std::vector<Affine<Group>> affine(points.size());
    for (size_t i = begin; i < end; ++i) points[i - begin] = point(i);
    to_affine<Group>(points, affine);
    for (size_t i = begin; i < end; ++i) {
      affine[i - begin].encode(bytes.subspan(i * kBytes).template first<kBytes>());
    }
  });
  return bytes;
}

template <class Group>
class TableMultiplier : public groth16::Multiplier {
 public:
  explicit TableMultiplier(const Point<Group>& base) : table_(base) {}

  std::span<const uint8_t> multiply(std::span<const Fr> scalars) override {
    table_.fit(scalars.size());
    turn_ = 1 - turn_;
    results_[turn_].resize(scalars.size() * Affine<Group>::kBytes);
    return encode_points<Group>(scalars.size(), results_[turn_],
                                [&](size_t i) { return table_.times(scalars[i]); });
  }

 private:
  FixedBase<Group> table_;
  std::array<std::vector<uint8_t>, 2> results_;
  int turn_ = 0;
};

class Interpreter {
 public:
  Interpreter(std::span<G1> points, Work& work) : points_(points), work_(work) {}

  void load(std::span<const uint8_t> encoded) const {
    for_tasks(encoded.size() / G1Affine::kBytes, [&](size_t i) {
      const auto point =
          G1Affine::decode(encoded.subspan(i * G1Affine::kBytes).first<G1Affine::kBytes>());
      if (!point) fail(Fault::kKey, "a point is not on the curve");
      points_[i] = G1(*point);
    });
  }

  void operator()(const groth16::Butterflies& step) const {
    for_tasks(step.count / 2, [&](size_t i) {
      const size_t low = step.first + i + (i / step.half * step.half);
      const G1 difference = points_[low] - points_[low + step.half];
      points_[low] += std::exchange(points_[low + step.half], difference);
    });
  }

  void operator()(const groth16::QuarterTurns& step) const {
    for_tasks(step.firsts.size() * step.width, [&](size_t i) {
      G1& point = points_[step.firsts[i / step.width] + (i % step.width)];
      point = point * step.root;
    });
  }

  void operator()(const groth16::Products& step) const {
    for_tasks(step.tasks.size() * step.width, [&](size_t i) {
      const groth16::Products::Task& task = step.tasks[i / step.width];
      points_[task.to + (i % step.width)] = points_[task.from + (i % step.width)] * task.scalar;
    });
  }

  void operator()(const groth16::Doublings& step) const {
    for_tasks(step.tasks.size(), [&](size_t i) {
      const groth16::Doublings::Task& task = step.tasks[i];
      G1 point = points_[task.from];
      for (G1& twice : points_.subspan(task.to, task.count)) twice = point = point.doubled();
    });
  }

  void operator()(const groth16::Additions& step) const {
    for_tasks(step.tasks.size(), [&](size_t i) {
      const groth16::Additions::Task& task = step.tasks[i];
      G1 sum;
      for (const uint32_t term : std::span(step.terms).subspan(task.first, task.count)) {
        const G1& point = points_[term & ~groth16::Additions::kMinus];
        sum += (term & groth16::Additions::kMinus) != 0 ? -point : point;
      }
      points_[task.to] = sum;
    });
  }

 private:
  // No task takes much over 0.1 ms, so the work can stop within a few hundredths of a second.
  template <class Body>
  void for_tasks(size_t count, const Body& body) const {
    for_pieces(count, 128, [&](size_t begin, size_t end) {
      work_.checkpoint();
      for (size_t i = begin; i < end; ++i) body(i);
    });
  }

  std::span<G1> points_;
  Work& work_;
};

}  // namespace

template <class Group>
std::unique_ptr<groth16::Multiplier> make_multiplier(const Point<Group>& base) {
  return std::make_unique<TableMultiplier<Group>>(base);
}
template std::unique_ptr<groth16::Multiplier> make_multiplier(const G1&);
template std::unique_ptr<groth16::Multiplier> make_multiplier(const G2&);

void run_program(const groth16::PointProgram& program, std::span<const uint8_t> inputs,
                 std::span<uint8_t> outputs, Work& work) {
  Pages<G1> array(program.size);
  const Interpreter interpreter(array, work);
  interpreter.load(inputs);
  for (const groth16::PointProgram::Step& step : program.steps) std::visit(interpreter, step);
  encode_points<Group1>(program.outputs, outputs,
                        [&](size_t i) { return array[program.first_output + i]; });
}

}  // namespace filprove::cpu
