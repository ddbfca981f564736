// Points of G1 in Jacobian coordinates, whose doublings are the cheapest. Costs count a product as
// M and a square as S.
#pragma once

#include "cuda/arith/point.h"

namespace filprove::cuda {

// An element of Fp in Montgomery form, below 2p. As 9p < 2^384, a product of factors below a p and
// b p comes out below (a b / 9 + 1) p, so it needs no final subtraction while a b <= 9.
struct LooseFp {
  static FILPROVE_HOST_DEVICE constexpr Fp::Integer twice_modulus() {
    return {{0xffff5556, 0x73fdffff, 0x62a7ffff, 0x3d57fffd, 0xed61ec48, 0xce61a541, 0xe70a257e,
             0xc8ee9709, 0x869759ae, 0x96374f6c, 0x72ffcd34, 0x340223d4}};
  }
  static FILPROVE_HOST_DEVICE LooseFp of(const Fp& value) { return {value.limbs}; }

  [[nodiscard]] FILPROVE_HOST_DEVICE Fp reduced() const { return Fp::below_modulus(limbs); }
  [[nodiscard]] FILPROVE_HOST_DEVICE LooseFp square() const {
    return {montgomery_reduce<BaseModulus>(full_square(limbs))};
  }
  friend FILPROVE_HOST_DEVICE LooseFp operator*(const LooseFp& a, const LooseFp& b) {
    return {montgomery_product<BaseModulus>(a.limbs, b.limbs)};
  }
  friend FILPROVE_HOST_DEVICE LooseFp operator-(LooseFp a, const LooseFp& b) {
    FILPROVE_ASSERT(a.is_in_range() && b.is_in_range());
    if (subtract(a.limbs, b.limbs) != 0) a.limbs = a.limbs + twice_modulus();
    return a;
  }
  [[nodiscard]] FILPROVE_HOST_DEVICE bool is_in_range() const {
    Fp::Integer rest = limbs;
    return subtract(rest, twice_modulus()) != 0;
  }

  Fp::Integer limbs;
};

// The point (x / z^2, y / z^3) in the middle of a scalar multiplication. Its formulas leave out the
// exceptional cases, so the caller must show that none arises. They do not use the curve's b, so
// they also hold on the curve onto which (x, y) -> (c^2 x, c^3 y) maps ours. That lets a point with
// z = c, or a table of such points, be added as if it were affine.
struct RunningPoint {
  static FILPROVE_HOST_DEVICE RunningPoint of(const Fp& x, const Fp& y) {
    return {LooseFp::of(x), LooseFp::of(y), LooseFp::of(Fp::one())};
  }

  // Multiplies by -2, which saves a negation. 3M + 4S, with one reduction fewer. The tangent's
  // slope is 3 x^2 / 2 over the new z.
  FILPROVE_HOST_DEVICE void double_and_negate() {
    const LooseFp yy = y.square();  // below 1.45p, as is every product of two loose factors
    z = y * z;
    const LooseFp old_x = x * yy;
    const LooseFp slope{three_halves(x.square().limbs)};  // below 2.7p
    x = slope.square() - old_x - old_x;
    // Below ((2.7 * 2 + 1.45^2) / 9 + 1) p.
    y = {montgomery_reduce<BaseModulus>(full_product(slope.limbs, (x - old_x).limbs) +
                                        full_square(yy.limbs))};
  }

  // Adds an affine point with another x. Returns the factor by which z grew. 8M + 3S, with one
  // reduction fewer.
  FILPROVE_HOST_DEVICE LooseFp add(const Fp& other_x, const Fp& other_y) {
    const LooseFp zz = z.square();
    const LooseFp run = LooseFp::of(other_x) * zz - x;
    const LooseFp rise = LooseFp::of(other_y) * (zz * z) - y;
    z = z * run;
    const LooseFp run2 = run.square();
    const LooseFp run3 = run * run2;
    const LooseFp old_x = x * run2;
    x = rise.square() - run3 - old_x - old_x;

    // Below ((2 * 2 + 2 * 1.45) / 9 + 1) p.
    const LooseFp gap = old_x - x;
    Fp::Integer minus_y = LooseFp::twice_modulus();
    subtract(minus_y, y.limbs);
    MontgomerySum<BaseModulus> sum;
    FILPROVE_UNROLL
    for (int i = 0; i < Fp::kLimbs; ++i) {
      sum.add_row(i, rise.limbs, gap.limbs[i]);
      sum.add_row(i, minus_y, run3.limbs[i]);
      sum.reduce_row(i);
    }
    y = {sum.result()};
    return run;
  }

  LooseFp x;
  LooseFp y;
  LooseFp z;

 private:
  // Below 1.5 a + p / 2.
  static FILPROVE_HOST_DEVICE Fp::Integer three_halves(const Fp::Integer& a) {
    Fp::Integer half = a;
    if ((a[0] & 1) != 0) half = half + BaseModulus::modulus();
    FILPROVE_UNROLL
    for (int i = 0; i < Fp::kLimbs; ++i) {
      half[i] = half[i] >> 1 | (i + 1 < Fp::kLimbs ? half[i + 1] << 31 : 0);
    }
    return a + half;
  }
};

// The point (x / z^2, y / z^3), fully reduced. Any point with z = 0 is the identity.
struct Jacobian {
  static FILPROVE_HOST_DEVICE Jacobian of(const AffinePoint<Fp>& point) {
    return {point.x, point.y, point.is_identity() ? Fp{} : Fp::one()};
  }
  // The result of a chain that took points with this z for affine.
  static FILPROVE_HOST_DEVICE Jacobian of(const RunningPoint& point, const Fp& z) {
    return {point.x.reduced(), point.y.reduced(), (point.z * LooseFp::of(z)).reduced()};
  }

  [[nodiscard]] FILPROVE_HOST_DEVICE bool is_identity() const { return z.is_zero(); }
  FILPROVE_HOST_DEVICE Jacobian operator-() const { return {x, -y, z}; }

  [[nodiscard]] FILPROVE_HOST_DEVICE AffinePoint<Fp> to_affine() const {
    const Fp over_z = z.inverse();
    const Fp over_zz = over_z.square();
    return {x * over_zz, y * (over_zz * over_z)};
  }

  static FILPROVE_OUT_OF_LINE Jacobian doubled(Jacobian point) {
    RunningPoint twice{LooseFp::of(point.x), LooseFp::of(point.y), LooseFp::of(point.z)};
    twice.double_and_negate();
    return {twice.x.reduced(), -twice.y.reduced(), twice.z.reduced()};
  }

  Fp x;
  Fp y;
  Fp z;
};

// What the sum and the difference of two points share, neither of them the identity: 11M + 3S.
// Each of the two then takes 1M + 1S.
class Chord {
 public:
  FILPROVE_HOST_DEVICE Chord(const Jacobian& a, const Jacobian& b) {
    const Fp a_zz = a.z.square();
    const Fp b_zz = b.z.square();
    a_ = {a.x * b_zz, a.y * (b_zz * b.z), a.z * b.z};
    b_y_ = b.y * (a_zz * a.z);
    const Fp run = b.x * a_zz - a_.x;
    same_x_ = run.is_zero();
    if (same_x_) return;
    const Fp run2 = run.square();
    run3_ = run * run2;
    end_ = {a_.x * run2, a_.y * run3_, a_.z * run};
  }

  // a + b, or a - b.
  [[nodiscard]] FILPROVE_HOST_DEVICE Jacobian sum(bool minus) const {
    const Fp rise = (minus ? -b_y_ : b_y_) - a_.y;
    if (same_x_) return rise.is_zero() ? Jacobian::doubled(a_) : Jacobian{};
    const Fp x = rise.square() - run3_ - end_.x - end_.x;
    return {x, rise * (end_.x - x) - end_.y, end_.z};
  }

 private:
  Jacobian a_;  // on the z that it shares with b
  Fp b_y_;
  bool same_x_;
  Fp run3_{};
  Jacobian end_{};  // a, on the z of the results
};

}  // namespace filprove::cuda
