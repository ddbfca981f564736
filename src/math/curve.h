// The groups G1 and G2 of BLS12-381, and their pairing.
#pragma once

#include <blst.h>

#include <cstdint>
#include <optional>
#include <span>
#include <utility>

#include "math/fr.h"

namespace filprove {

struct Group1 {
  using Field = blst_fp;
  using RawAffine = blst_p1_affine;
  using RawPoint = blst_p1;
};

struct Group2 {
  using Field = blst_fp2;
  using RawAffine = blst_p2_affine;
  using RawPoint = blst_p2;
};

// Coordinates in Montgomery form. All-zero bytes are the identity.
template <class Group>
struct Affine {
  static constexpr size_t kBytes = sizeof(typename Group::RawAffine);
  static constexpr size_t kCompressedBytes = kBytes / 2;

  // The uncompressed big-endian form of key files. Nothing unless the point is on the curve; the
  // subgroup is not checked.
  static std::optional<Affine> decode(std::span<const uint8_t, kBytes> bytes);
  void encode(std::span<uint8_t, kBytes> bytes) const;
  // The compressed form of proofs. Nothing unless the point is in the subgroup.
  static std::optional<Affine> decompress(std::span<const uint8_t, kCompressedBytes> bytes);
  void compress(std::span<uint8_t, kCompressedBytes> bytes) const;

  [[nodiscard]] bool is_identity() const { return *this == Affine(); }
  // Whether the point is on the curve and has order r.
  [[nodiscard]] bool in_subgroup() const;
  bool operator==(const Affine& other) const;

  typename Group::RawAffine raw{};
};

// Jacobian coordinates. All-zero bytes are the identity.
template <class Group>
struct Point {
  Point() = default;
  explicit Point(const Affine<Group>& affine);
  static Point generator();

  [[nodiscard]] Affine<Group> to_affine() const;
  [[nodiscard]] Point doubled() const;

  Point& operator+=(const Point& other);
  Point& operator+=(const Affine<Group>& other);
  Point operator+(const Point& other) const { return Point(*this) += other; }
  Point operator-() const;
  Point operator-(const Point& other) const { return *this + -other; }
  // Takes the same time for every scalar.
  Point operator*(const Fr& scalar) const;
  bool operator==(const Point& other) const;

  typename Group::RawPoint raw{};
};

using G1 = Point<Group1>;
using G2 = Point<Group2>;
using G1Affine = Affine<Group1>;
using G2Affine = Affine<Group2>;

// Converts many points with one inversion.
template <class Group>
void to_affine(std::span<const Point<Group>> points, std::span<Affine<Group>> out);

// A small MSM, for up to some thousands of terms. Only more than 1,024 take several threads.
template <class Group>
Point<Group> weighted_sum(std::span<const Affine<Group>> bases, std::span<const Fr> scalars);

// The sum of many points, none of them the identity, by affine additions that share inversions.
template <class Group>
Point<Group> sum_of(std::span<const Affine<Group>* const> points);

// Whether the product of e(P, Q) over the pairs is 1.
bool pairings_cancel(std::span<const std::pair<G1Affine, G2Affine>> pairs);

}  // namespace filprove
