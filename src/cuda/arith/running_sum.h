// A point in XYZZ coordinates to which many affine ones are added in a row.
#pragma once

#include "cuda/arith/point.h"

namespace filprove::cuda {

template <class F>
class RunningSum {
 public:
  FILPROVE_HOST_DEVICE explicit RunningSum(const Xyzz<F>& start) : sum_(start) {}
  FILPROVE_HOST_DEVICE void operator+=(const AffinePoint<F>& point) { sum_ += point; }
  [[nodiscard]] FILPROVE_HOST_DEVICE Xyzz<F> total() const { return sum_; }

 private:
  Xyzz<F> sum_;
};

// The same formula as Xyzz's, with two conditional subtractions in place of fourteen. The comments
// give bounds in multiples of p. A product of values below a and b is below 1 + a b / 9.8.
template <>
class RunningSum<Fp> {
 public:
  FILPROVE_HOST_DEVICE explicit RunningSum(const Xyzz<Fp>& start) : sum_(start) {}

  FILPROVE_HOST_DEVICE void operator+=(const AffinePoint<Fp>& point) {
    auto& [x, y, zz, zzz] = sum_;  // 2, 3, 2 and 2
    Integer run{};                 // 3.21
    bool is_usual = fingerprint(zz) != 0 && fingerprint(point.x) != 0;
    if (is_usual) {
      run = difference<2>(product(point.x, zz), x.limbs);
      // Its lowest limb shows that it is no multiple of p.
      is_usual = run[0] * (0 - BaseModulus::kMinusInverse) > 3;
    }
    if (!is_usual) [[unlikely]] {
      Operands operands{sum_, point};
      add_slowly(&operands);
      sum_ = operands.sum;
      return;
    }
    const Integer rise = difference<3>(product(point.y, zzz), y.limbs);  // 4.21
    const SharedFactor<Fp> run2({square(run)});                          // 2.06
    const Fp run3 = run2.times({run});                                   // 1.68
    const Fp q = run2.times(x);                                          // 1.43
    zz = run2.times(zz);
    zzz = {product(zzz, run3)};
    const Integer loose_x = difference<5>(square(rise), run3.limbs + q.limbs + q.limbs);  // 7.81
    x = {below<2>(below<4>(loose_x))};

    const Integer back = difference<2>(q.limbs, x.limbs);  // 3.43
    const Integer minus_y = difference<3>({}, y.limbs);
    MontgomerySum<BaseModulus> cross;
    FILPROVE_UNROLL
    for (int i = 0; i < Fp::kLimbs; ++i) {
      cross.add_row(i, rise, back[i]);
      cross.add_row(i, minus_y, run3.limbs[i]);
      cross.reduce_row(i);
    }
    y = {cross.result()};  // 2.99
    FILPROVE_ASSERT(y.limbs < multiple<3>());
  }

  [[nodiscard]] FILPROVE_HOST_DEVICE Xyzz<Fp> total() const { return reduced(sum_); }

 private:
  using Integer = Fp::Integer;
  struct Operands {
    Xyzz<Fp> sum;
    AffinePoint<Fp> point;
  };

  template <uint32_t kTimes>
  static FILPROVE_HOST_DEVICE Integer multiple() {
    Integer result = BaseModulus::modulus();
    uint64_t carry = 0;
    FILPROVE_UNROLL
    for (int i = 0; i < Fp::kLimbs; ++i, carry >>= 32) {
      result[i] = static_cast<uint32_t>(carry += uint64_t{result[i]} * kTimes);
    }
    return result;
  }
  // a - b + kBound p, for b of at most that bound.
  template <uint32_t kBound>
  static FILPROVE_HOST_DEVICE Integer difference(const Integer& a, const Integer& b) {
    Integer result = multiple<kBound>();
    [[maybe_unused]] const uint32_t borrowed = subtract(result, b);
    FILPROVE_ASSERT(borrowed == 0);
    return result + a;
  }
  // From a value below twice that bound.
  template <uint32_t kBound>
  static FILPROVE_HOST_DEVICE Integer below(Integer value) {
    if (subtract(value, multiple<kBound>()) != 0) value = value + multiple<kBound>();
    FILPROVE_ASSERT(value < multiple<kBound>());
    return value;
  }
  static FILPROVE_HOST_DEVICE Integer product(const Fp& a, const Fp& b) {
    return montgomery_product<BaseModulus>(a.limbs, b.limbs);
  }
  static FILPROVE_HOST_DEVICE Integer square(const Integer& a) {
    return montgomery_reduce<BaseModulus>(full_square(a));
  }

  static FILPROVE_HOST_DEVICE Xyzz<Fp> reduced(const Xyzz<Fp>& sum) {
    return {tightened(sum.x), tightened(Fp{below<2>(sum.y.limbs)}), tightened(sum.zz),
            tightened(sum.zzz)};
  }
  // Through memory, so that the usual path keeps nothing in the registers of a call.
  static FILPROVE_OUT_OF_LINE void add_slowly(Operands* operands) {
    Xyzz<Fp> sum = reduced(operands->sum);
    sum += operands->point;
    operands->sum = sum;
  }

  Xyzz<Fp> sum_;
};

}  // namespace filprove::cuda
