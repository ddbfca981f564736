#include "cuda/kernels/key_points.h"

#include <bit>

#include "cuda/arith/encoding.h"
#include "cuda/kernels/launch.h"

namespace filprove::cuda {
namespace {

using Stored = AffinePoint<Fp>;
using Sum = Xyzz<Fp>;
constexpr int kBlocks = 3;

Scalar to_device(const Fr& value) { return std::bit_cast<Scalar>(value); }

FILPROVE_SHARED int32_t digit_of(const Scalar::Integer& integer, const Windows& windows,
                                 uint32_t window) {
  return windows.digit_of_words(window, [&](uint32_t i) { return integer[static_cast<int>(i)]; });
}

template <class F>
struct Multiples {
  FILPROVE_SHARED void operator()(uint32_t i) const {
    const Scalar::Integer integer = load(scalars + i).integer();
    Xyzz<F> sum{};
    FILPROVE_ROLLED
    for (uint32_t window = 0; window < windows.count; ++window) {
      const int32_t digit = digit_of(integer, windows, window);
      if (digit == 0) continue;
      AffinePoint<F> term =
          load(table + (window << (windows.widest() - 1)) + (digit < 0 ? -digit : digit) - 1);
      if (digit < 0) term.y = -term.y;
      sum += term;
    }
    out[i] = encoded(Xyzz<F>::to_affine(sum));
  }

  const AffinePoint<F>* table;
  Windows windows;
  const Scalar* scalars;
  AffinePoint<F>* out;
};

struct Encode {
  FILPROVE_SHARED void operator()(uint32_t i) const { points[i] = encoded(load(points + i)); }

  Stored* points;
};

// By signed windows of three bits, whose table stays within the default stack.
FILPROVE_SHARED_CALL Sum times(Sum point, Scalar scalar) {
  if ((scalar - Scalar::one()).is_zero()) return point;
  if ((scalar + Scalar::one()).is_zero()) return -point;
  const Scalar::Integer integer = nearest_to_zero(scalar.integer());
  std::array<Sum, 4> multiples;
  multiples[0] = point;
  multiples[1] = Sum::doubled(point);
  multiples[2] = Sum::sum(multiples[1], point);
  multiples[3] = Sum::doubled(multiples[1]);
  const Windows windows{255, 85};
  Sum total{};
  FILPROVE_ROLLED
  for (uint32_t window = windows.count; window-- > 0;) {
    FILPROVE_ROLLED
    for (int bit = 0; bit < 3; ++bit) total = Sum::doubled(total);
    const int32_t digit = digit_of(integer, windows, window);
    if (digit == 0) continue;
    const Sum term = multiples[(digit < 0 ? -digit : digit) - 1];
    total = Sum::sum(total, digit < 0 ? -term : term);
  }
  return total;
}

struct WeightedReversal {
  FILPROVE_SHARED void operator()(uint32_t i) const {
    const Scalar weight = constant + slope * Scalar::of({{first + i}});
    Stored* place = out + reverse_bits(first + i, log_size);
    *place = Sum::to_affine(times(Sum::of(load(run != nullptr ? run + i : place)), weight));
  }

  const Stored* run;
  uint32_t first;
  Scalar constant;
  Scalar slope;
  unsigned log_size;
  Stored* out;
};

struct KeepMembers {
  FILPROVE_SHARED void operator()(uint32_t i) const {
    if (!members[i / 32].test(i)) points[i] = {};
  }

  const r1cs::BitmapWord* members;
  Stored* points;
};

struct PointButterflies {
  FILPROVE_SHARED void operator()(uint32_t i) const {
    const uint32_t block = (first + i) >> level;
    Stored* low = points + (size_t{block} << (level + 1)) + ((first + i) & ((1U << level) - 1));
    Stored* high = low + (1U << level);
    // The twiddle is root^reverse(block).
    Scalar twiddle = Scalar::one();
    FILPROVE_ROLLED
    for (unsigned bit = 0; bit + 1 < log_size; ++bit) {
      twiddle = twiddle * twiddle;
      if ((block >> bit & 1) != 0) twiddle = twiddle * root;
    }
    const Sum u = Sum::of(load(low));
    const Sum v = times(Sum::of(load(high)), to_reversed ? twiddle : Scalar::one());
    *low = Sum::to_affine(Sum::sum(u, v));
    *high = Sum::to_affine(times(Sum::sum(u, -v), to_reversed ? Scalar::one() : twiddle));
  }

  Stored* points;
  unsigned log_size;
  Scalar root;
  unsigned level;
  bool to_reversed;
  uint32_t first;
};

struct AddColumns {
  FILPROVE_SHARED void operator()(uint32_t i) const {
    const auto start = [&](uint32_t index) {
      return sums.of_wires ? sums.instances[index].first_wire : sums.instances[index].first_aux;
    };
    const uint32_t index =
        partition_point(sums.instance_count, [&](uint32_t k) { return start(k) <= first + i; }) - 1;
    const r1cs::Instance instance = sums.instances[index];
    const ColumnsView shape = sums.templates[instance.shape];
    const uint32_t local = first + i - start(index) + (sums.of_wires ? 0 : shape.borrowed);
    Sum total = Sum::of(load(run + i));
    FILPROVE_ROLLED
    for (uint32_t k = shape.starts[local]; k < shape.starts[local + 1]; ++k) {
      const r1cs::Term term = shape.terms[k];
      const Stored point = load(as<Stored>(sums.by_row) + instance.first_row + term.local);
      const Scalar coefficient = load(as<Scalar>(shape.coefficients) + term.coefficient);
      total = Sum::sum(total, times(Sum::of(point), coefficient));
    }
    run[i] = Sum::to_affine(total);
  }

  ColumnSums sums;
  uint32_t first;
  Stored* run;
};

}  // namespace

template <class Group>
void enqueue_multiples(Stream& stream, const Affine<Group>* table, const Windows& windows,
                       const Fr* scalars, uint32_t count, Affine<Group>* out) {
  using Point = AffinePoint<FieldOf<Group>>;
  launch<curve_blocks(sizeof(Point))>(
      stream, count,
      Multiples<FieldOf<Group>>{as<Point>(table), windows, as<Scalar>(scalars), as<Point>(out)});
}
template void enqueue_multiples(Stream&, const G1Affine*, const Windows&, const Fr*, uint32_t,
                                G1Affine*);
template void enqueue_multiples(Stream&, const G2Affine*, const Windows&, const Fr*, uint32_t,
                                G2Affine*);

void enqueue_encode(Stream& stream, G1Affine* points, uint32_t count) {
  launch(stream, count, Encode{as<Stored>(points)});
}

void enqueue_weighted_reversal(Stream& stream, const G1Affine* run, IndexRange range,
                               const Fr& constant, const Fr& slope, unsigned log_size,
                               G1Affine* out) {
  launch<kBlocks>(stream, range.count,
                  WeightedReversal{as<Stored>(run), range.first, to_device(constant),
                                   to_device(slope), log_size, as<Stored>(out)});
}

void enqueue_keep_members(Stream& stream, const r1cs::BitmapWord* members, G1Affine* points,
                          uint32_t count) {
  launch(stream, count, KeepMembers{members, as<Stored>(points)});
}

void enqueue_point_butterflies(Stream& stream, G1Affine* points, const Fr& root, PointLevel level,
                               IndexRange butterflies) {
  launch<kBlocks>(stream, butterflies.count,
                  PointButterflies{as<Stored>(points), level.log_size, to_device(root), level.level,
                                   level.to_reversed, butterflies.first});
}

void enqueue_column_sums(Stream& stream, const ColumnSums& sums, IndexRange range, G1Affine* run) {
  launch<kBlocks>(stream, range.count, AddColumns{sums, range.first, as<Stored>(run)});
}

}  // namespace filprove::cuda
