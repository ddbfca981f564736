// Points of y^2 = x^3 + b over Fp or Fp2, for kernels. The formulas are madd-2008-s, add-2008-s and
// dbl-2008-s-1 of the Explicit-Formulas Database. All-zero bytes are the identity in both forms.
#pragma once

#include <type_traits>

#include "cuda/arith/shared_factor.h"
#include "math/curve.h"

namespace filprove::cuda {

template <class Group>
using FieldOf = std::conditional_t<std::is_same_v<Group, Group1>, Fp, Fp2>;

template <class F>
struct AffinePoint {
  // A point with x = 0 has order 3, so it is in no key.
  [[nodiscard]] FILPROVE_HOST_DEVICE bool is_identity() const { return x.is_zero(); }

  F x;
  F y;
};

// The point (x / zz, y / zzz), where zz^3 = zzz^2.
template <class F>
struct Xyzz {
  static FILPROVE_HOST_DEVICE Xyzz of(const AffinePoint<F>& point) {
    const F z = point.is_identity() ? F{} : F::one();
    return {point.x, point.y, z, z};
  }

  [[nodiscard]] FILPROVE_HOST_DEVICE bool is_identity() const { return zz.is_zero(); }
  FILPROVE_HOST_DEVICE Xyzz operator-() const { return {x, -y, zz, zzz}; }

  // 8 products and 2 squares.
  FILPROVE_HOST_DEVICE void operator+=(const AffinePoint<F>& other) {
    if (other.is_identity()) return;
    if (is_identity()) {
      *this = of(other);
    } else {
      add_difference(other.x * zz - x, other.y * zzz - y);
    }
  }

  // 12 products and 2 squares.
  FILPROVE_HOST_DEVICE void operator+=(const Xyzz& other) {
    if (other.is_identity()) return;
    if (is_identity()) {
      *this = other;
      return;
    }
    const F other_x = other.x * zz;
    const F other_y = other.y * zzz;
    *this = {x * other.zz, y * other.zzz, zz * other.zz, zzz * other.zzz};
    add_difference(other_x - x, other_y - y);
  }

  // The functions below are calls, for code that is seldom run or is not short of time.

  // 6 products and 3 squares.
  static FILPROVE_OUT_OF_LINE Xyzz doubled(Xyzz point) {
    if (point.is_identity()) return point;
    const F u = point.y + point.y;
    const F v = u.square();
    const F w = u * v;
    const F s = point.x * v;
    const F xx = point.x.square();
    const F m = xx + xx + xx;
    const F x3 = m.square() - s - s;
    return {x3, cross(m, s - x3, w, point.y), v * point.zz, w * point.zzz};
  }

  static FILPROVE_OUT_OF_LINE Xyzz sum(Xyzz a, Xyzz b) {
    a += b;
    return a;
  }

  static FILPROVE_OUT_OF_LINE AffinePoint<F> to_affine(Xyzz point) {
    const F over_zzz = point.zzz.inverse();
    return {point.x * (point.zz * over_zzz).square(), point.y * over_zzz};
  }

  F x;
  F y;
  F zz;
  F zzz;

 private:
  // Adds the point that lies (run, rise) away, on this point's denominators.
  FILPROVE_HOST_DEVICE void add_difference(const F& run, const F& rise) {
    if (run.is_zero()) {
      *this = rise.is_zero() ? doubled(*this) : Xyzz{};
      return;
    }
    const SharedFactor<F> run2(run.square());
    const F run3 = tightened(run2.times(run));
    const F q = tightened(run2.times(x));
    zz = tightened(run2.times(zz));
    zzz = zzz * run3;
    x = rise.square() - run3 - q - q;
    y = cross(rise, q - x, y, run3);
  }
};

}  // namespace filprove::cuda
