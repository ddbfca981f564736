#include "cuda/kernels/point_steps.h"

#include "cuda/arith/eisenstein.h"
#include "cuda/arith/encoding.h"
#include "cuda/arith/jacobian.h"
#include "cuda/kernels/launch.h"

namespace filprove::cuda {
namespace {

using eisenstein::Digit;
using groth16::Additions;
using groth16::Products;

struct ToJacobian {
  FILPROVE_HOST_DEVICE void operator()(uint32_t i) const { to[i] = Jacobian::of(load(from + i)); }

  const AffinePoint<Fp>* from;
  Jacobian* to;
};

struct ToEncoded {
  FILPROVE_HOST_DEVICE void operator()(uint32_t i) const {
    to[i] = encoded(load(from + i).to_affine());
  }

  const Jacobian* from;
  AffinePoint<Fp>* to;
};

struct Butterfly {
  FILPROVE_HOST_DEVICE void operator()(uint32_t i) const {
    Jacobian* low = points + i + (i / half * half);
    Jacobian* high = low + half;
    const Jacobian u = load(low);
    const Jacobian v = load(high);
    if (v.is_identity()) {
      *high = u;
    } else if (u.is_identity()) {
      *low = v;
      *high = -v;
    } else {
      const Chord chord(u, v);
      *low = chord.sum(false);
      *high = chord.sum(true);
    }
  }

  Jacobian* points;
  uint32_t half;
};

// Multiplies by z^3 = u z, or by its negative: 63 doublings and 5 additions.
struct QuarterTurn {
  FILPROVE_HOST_DEVICE void operator()(uint32_t thread) const {
    const uint32_t i = first + thread;
    Jacobian* point = points + firsts[i / width] + (i % width);
    RunningPoint sum = RunningPoint::of(load(&point->x), load(&point->y));
    FILPROVE_ROLLED
    for (int bit = 62; bit >= 0; --bit) {
      sum.double_and_negate();
      if ((eisenstein::kMinusZ >> bit & 1) == 0) continue;
      // The sum is negated after an odd number of doublings, and so at the end.
      const Fp y = load(&point->y);
      sum.add(load(&point->x), bit % 2 == 0 ? -y : y);
    }
    const Jacobian times_z = Jacobian::of(sum, load(&point->z));
    *point = {times_z.x * eisenstein::beta(), negated ? times_z.y : -times_z.y, times_z.z};
  }

  const uint32_t* firsts;
  uint32_t width;
  bool negated;
  uint32_t first;
  Jacobian* points;
};

// A product's digits, and the multiples of its point that they name, all on one z.
struct ProductTable {
  struct Entry {
    std::array<Fp, 3> x;  // times the powers of beta
    Fp y;
  };

  std::array<Entry, eisenstein::kEntries> entries;
  Fp z;
  std::array<Digit, eisenstein::kDigits> digits;
  uint32_t to;
};
static_assert(sizeof(ProductTable) == kProductTableBytes);

FILPROVE_HOST_DEVICE AffinePoint<Fp> look_up(const ProductTable& table, Digit digit) {
  const ProductTable::Entry& entry = table.entries[digit.entry];
  const Fp y = load(&entry.y);
  return {load(&entry.x[digit.power % 3]), digit.power % 2 == 0 ? y : reflected(y)};
}

struct FillTable {
  FILPROVE_HOST_DEVICE void operator()(uint32_t thread) const {
    const uint32_t i = first + thread;
    const Products::Task* task = tasks + (i / width);
    ProductTable& table = tables[thread];
    const Jacobian point = load(points + task->from + (i % width));
    table.to = task->to + (i % width);
    const Scalar scalar = point.is_identity() ? Scalar{} : load(as<Scalar>(&task->scalar));
    eisenstein::recode(scalar.integer(), alphabet, table.digits.data());
    if (scalar.is_zero()) return;

    // Each entry is first written on its own z, with the factor by which z grew beside it.
    fill(table.entries[0], point.x, point.y);
    RunningPoint walk = RunningPoint::of(point.x, point.y);
    FILPROVE_ROLLED
    for (int k = 1; k < eisenstein::kEntries; ++k) {
      const AffinePoint<Fp> step = look_up(table, {0, alphabet.steps[k - 1]});
      const Fp growth = walk.add(step.x, step.y).reduced();
      table.entries[k].x[0] = walk.x.reduced();
      table.entries[k].x[1] = growth;
      table.entries[k].y = walk.y.reduced();
    }
    Fp scale = Fp::one();
    FILPROVE_ROLLED
    for (int k = eisenstein::kEntries - 1; k >= 0; --k) {
      ProductTable::Entry& entry = table.entries[k];
      const Fp growth = k > 0 ? load(&entry.x[1]) : point.z;
      const Fp scale2 = scale.square();
      fill(entry, load(entry.x.data()) * scale2, load(&entry.y) * (scale2 * scale));
      scale = scale * growth;
    }
    table.z = scale;
  }

  // 1 + beta + beta^2 = 0.
  static FILPROVE_HOST_DEVICE void fill(ProductTable::Entry& entry, const Fp& x, const Fp& y) {
    const Fp turned = x * eisenstein::beta();
    entry = {{x, turned, -(x + turned)}, y};
  }

  const Products::Task* tasks;
  uint32_t width;
  uint32_t first;
  const Jacobian* points;
  ProductTable* tables;
  eisenstein::Alphabet alphabet;
};

// 126 doublings and 42 additions. No addition is exceptional: the sum so far is a nonzero multiple
// of 8, so it differs from any digit, and by less than any multiple of r does from zero.
//
// The barriers save 8% on an H100. They need whole blocks, whose spare threads only attend them.
struct Multiply {
  FILPROVE_HOST_DEVICE void operator()(uint32_t thread) const {
    const bool is_spare = thread >= count;
    const ProductTable& table = tables[is_spare ? 0 : thread];
    RunningPoint sum{};
    bool started = false;
    FILPROVE_ROLLED
    for (int i = eisenstein::kDigits - 1; i >= 0; --i) {
      const Digit digit = table.digits[i];
      FILPROVE_ROLLED
      for (int bit = 0; bit < 3; ++bit) {
        keep_in_step();
        if (started) sum.double_and_negate();
      }
      keep_in_step();
      if (digit.entry == Digit::kZero || is_spare) continue;
      const AffinePoint<Fp> term = look_up(table, digit);
      if (started) {
        sum.add(term.x, term.y);
      } else {
        sum = RunningPoint::of(term.x, term.y);
        started = true;
      }
    }
    if (!is_spare) points[table.to] = started ? Jacobian::of(sum, load(&table.z)) : Jacobian{};
  }

  const ProductTable* tables;
  uint32_t count;
  Jacobian* points;
};

struct Double {
  FILPROVE_HOST_DEVICE void operator()(uint32_t i) const {
    const groth16::Doublings::Task task = tasks[i];
    Jacobian point = load(points + task.from);
    FILPROVE_ROLLED
    for (uint32_t k = 0; k < task.count; ++k) {
      point = Jacobian::doubled(point);
      points[task.to + k] = point;
    }
  }

  const groth16::Doublings::Task* tasks;
  Jacobian* points;
};

struct Sum {
  FILPROVE_HOST_DEVICE void operator()(uint32_t i) const {
    const Additions::Task task = tasks[i];
    Jacobian sum{};
    FILPROVE_ROLLED
    for (uint32_t k = task.first; k < task.first + task.count; ++k) {
      Jacobian term = load(points + (terms[k] & ~Additions::kMinus));
      if (term.is_identity()) continue;
      if ((terms[k] & Additions::kMinus) != 0) term = -term;
      sum = sum.is_identity() ? term : Chord(sum, term).sum(false);
    }
    points[task.to] = sum;
  }

  const Additions::Task* tasks;
  const uint32_t* terms;
  Jacobian* points;
};

}  // namespace

void enqueue_to_jacobian(Stream& stream, const G1Affine* from, uint32_t count, G1* to) {
  launch(stream, count, ToJacobian{as<AffinePoint<Fp>>(from), as<Jacobian>(to)});
}

void enqueue_to_encoded(Stream& stream, const G1* from, uint32_t count, G1Affine* to) {
  launch<3>(stream, count, ToEncoded{as<Jacobian>(from), as<AffinePoint<Fp>>(to)});
}

void enqueue_butterflies(Stream& stream, const groth16::Butterflies& step, G1* points) {
  launch<2>(stream, step.count / 2, Butterfly{as<Jacobian>(points) + step.first, step.half});
}

void enqueue_quarter_turns(Stream& stream, const uint32_t* firsts, uint32_t width, const Fr& root,
                           IndexRange range, G1* points) {
  const bool negated = root == Fr(eisenstein::kMinusZ).pow(3);
  launch<kProductBlocks>(stream, range.count,
                         QuarterTurn{firsts, width, negated, range.first, as<Jacobian>(points)});
}

void enqueue_products(Stream& stream, const Products::Task* tasks, uint32_t width, IndexRange range,
                      std::byte* tables, G1* points) {
  launch<kProductBlocks>(
      stream, range.count,
      FillTable{tasks, width, range.first, as<Jacobian>(points), as<ProductTable>(tables), {}});
  launch<kProductBlocks>(stream, (range.count + kBlockThreads - 1) / kBlockThreads * kBlockThreads,
                         Multiply{as<ProductTable>(tables), range.count, as<Jacobian>(points)});
}

void enqueue_doublings(Stream& stream, const groth16::Doublings::Task* tasks, uint32_t count,
                       G1* points) {
  launch(stream, count, Double{tasks, as<Jacobian>(points)});
}

void enqueue_sums(Stream& stream, const Additions::Task* tasks, uint32_t count,
                  const uint32_t* terms, G1* points) {
  launch<2>(stream, count, Sum{tasks, terms, as<Jacobian>(points)});
}

}  // namespace filprove::cuda
