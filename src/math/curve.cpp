#include "math/curve.h"

#include <cstring>
#include <numeric>
#include <vector>

#include "math/parallel.h"

namespace filprove {
namespace {

constexpr size_t kScalarBits = 255;

// blst names each function once per group.
template <class Group, class First, class Second>
constexpr auto pick(First first, Second second) {
  if constexpr (std::is_same_v<Group, Group1>) {
    return first;
  } else {
    return second;
  }
}
#define BLST(name) pick<Group>(blst_p1##name, blst_p2##name)

}  // namespace

template <class Group>
std::optional<Affine<Group>> Affine<Group>::decode(std::span<const uint8_t, kBytes> bytes) {
  Affine point;
  const bool compressed = (bytes[0] & 0x80) != 0;
  if (compressed || BLST(_deserialize)(&point.raw, bytes.data()) != BLST_SUCCESS) return {};
  return point;
}

template <class Group>
void Affine<Group>::encode(std::span<uint8_t, kBytes> bytes) const {
  BLST(_affine_serialize)(bytes.data(), &raw);
}

template <class Group>
std::optional<Affine<Group>> Affine<Group>::decompress(
    std::span<const uint8_t, kCompressedBytes> bytes) {
  Affine point;
  if (BLST(_uncompress)(&point.raw, bytes.data()) != BLST_SUCCESS) return {};
  if (!point.in_subgroup()) return {};
  return point;
}

template <class Group>
bool Affine<Group>::in_subgroup() const {
  return BLST(_affine_on_curve)(&raw) &&
         pick<Group>(blst_p1_affine_in_g1, blst_p2_affine_in_g2)(&raw);
}

template <class Group>
void Affine<Group>::compress(std::span<uint8_t, kCompressedBytes> bytes) const {
  BLST(_affine_compress)(bytes.data(), &raw);
}

template <class Group>
bool Affine<Group>::operator==(const Affine& other) const {
  return std::memcmp(&raw, &other.raw, sizeof raw) == 0;
}

template <class Group>
Point<Group>::Point(const Affine<Group>& affine) {
  BLST(_from_affine)(&raw, &affine.raw);
}

template <class Group>
Point<Group> Point<Group>::generator() {
  Point point;
  point.raw = *BLST(_generator)();
  return point;
}

template <class Group>
Affine<Group> Point<Group>::to_affine() const {
  Affine<Group> affine;
  BLST(_to_affine)(&affine.raw, &raw);
  return affine;
}

template <class Group>
Point<Group> Point<Group>::doubled() const {
  Point result;
  BLST(_double)(&result.raw, &raw);
  return result;
}

template <class Group>
Point<Group>& Point<Group>::operator+=(const Point& other) {
  BLST(_add_or_double)(&raw, &raw, &other.raw);
  return *this;
}

template <class Group>
Point<Group>& Point<Group>::operator+=(const Affine<Group>& other) {
  BLST(_add_or_double_affine)(&raw, &raw, &other.raw);
  return *this;
}

template <class Group>
Point<Group> Point<Group>::operator-() const {
  Point result = *this;
  BLST(_cneg)(&result.raw, true);
  return result;
}

template <class Group>
Point<Group> Point<Group>::operator*(const Fr& scalar) const {
  Point result;
  BLST(_mult)(&result.raw, &raw, scalar.to_bytes().data(), kScalarBits);
  return result;
}

template <class Group>
bool Point<Group>::operator==(const Point& other) const {
  return BLST(_is_equal)(&raw, &other.raw);
}

template <class Group>
void to_affine(std::span<const Point<Group>> points, std::span<Affine<Group>> out) {
  // blst's shared inversion cannot take the identity.
  std::vector<const typename Group::RawPoint*> finite;
  for (const auto& point : points) {
    if (!BLST(_is_inf)(&point.raw)) finite.push_back(&point.raw);
  }
  std::vector<typename Group::RawAffine> converted(finite.size());
  if (!finite.empty()) BLST(s_to_affine)(converted.data(), finite.data(), finite.size());
  for (size_t i = 0, next = 0; i < points.size(); ++i) {
    const bool is_finite = next < finite.size() && finite[next] == &points[i].raw;
    out[i] = is_finite ? Affine<Group>{converted[next++]} : Affine<Group>{};
  }
}

namespace {

template <class Group>
Point<Group> sum_on_one_thread(std::span<const Affine<Group>> bases, std::span<const Fr> scalars) {
  // Public inputs are mostly node indices, so short scalars are summed apart, in fewer windows.
  Point<Group> sum;
  for (const size_t bits : {size_t{32}, kScalarBits}) {
    std::vector<const typename Group::RawAffine*> points;
    std::vector<uint8_t> digits;
    for (size_t i = 0; i < scalars.size(); ++i) {
      const Fr::Limbs limbs = scalars[i].to_limbs();
      const bool is_short = (limbs[0] >> 32 | limbs[1] | limbs[2] | limbs[3]) == 0;
      if (is_short != (bits == 32) || bases[i].is_identity()) continue;
      points.push_back(&bases[i].raw);
      const auto* bytes = reinterpret_cast<const uint8_t*>(limbs.data());
      digits.insert(digits.end(), bytes, bytes + ((bits + 7) / 8));
    }
    if (points.empty()) continue;
    std::vector<limb_t> scratch(BLST(s_mult_pippenger_scratch_sizeof)(points.size()) /
                                sizeof(limb_t));
    const std::array<const uint8_t*, 2> contiguous = {digits.data(), nullptr};
    Point<Group> part;
    BLST(s_mult_pippenger)(&part.raw, points.data(), points.size(), contiguous.data(), bits,
                           scratch.data());
    sum += part;
  }
  return sum;
}

}  // namespace

template <class Group>
Point<Group> weighted_sum(std::span<const Affine<Group>> bases, std::span<const Fr> scalars) {
  // Only a WindowPoSt has more inputs than this.
  constexpr size_t kPiece = 1024;
  std::vector<Point<Group>> parts((scalars.size() + kPiece - 1) / kPiece);
  for_pieces(scalars.size(), kPiece, [&](size_t begin, size_t end) {
    parts[begin / kPiece] =
        sum_on_one_thread(bases.subspan(begin, end - begin), scalars.subspan(begin, end - begin));
  });
  return std::accumulate(parts.begin(), parts.end(), Point<Group>());
}

template <class Group>
Point<Group> sum_of(std::span<const Affine<Group>* const> points) {
  Point<Group> sum;
  const auto* raw = reinterpret_cast<const typename Group::RawAffine* const*>(points.data());
  if (!points.empty()) BLST(s_add)(&sum.raw, raw, points.size());
  return sum;
}

bool pairings_cancel(std::span<const std::pair<G1Affine, G2Affine>> pairs) {
  blst_fp12 product = *blst_fp12_one();
  for (const auto& [p, q] : pairs) {
    if (p.is_identity() || q.is_identity()) continue;
    blst_fp12 factor;
    blst_miller_loop(&factor, &q.raw, &p.raw);
    blst_fp12_mul(&product, &product, &factor);
  }
  blst_final_exp(&product, &product);
  return blst_fp12_is_one(&product);
}

template struct Affine<Group1>;
template struct Affine<Group2>;
template struct Point<Group1>;
template struct Point<Group2>;
template void to_affine(std::span<const G1>, std::span<G1Affine>);
template void to_affine(std::span<const G2>, std::span<G2Affine>);
template G1 sum_of(std::span<const G1Affine* const>);
template G2 sum_of(std::span<const G2Affine* const>);
template G1 weighted_sum(std::span<const G1Affine>, std::span<const Fr>);
template G2 weighted_sum(std::span<const G2Affine>, std::span<const Fr>);

}  // namespace filprove
