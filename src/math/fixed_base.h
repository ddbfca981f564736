// Multiples of one point from a table: one addition for each window of the scalar.
#pragma once

#include <algorithm>
#include <bit>
#include <vector>

#include "math/curve.h"
#include "math/digits.h"
#include "math/parallel.h"

namespace filprove {

template <class Group>
class FixedBase {
 public:
  explicit FixedBase(const Point<Group>& base) : base_(base) {}

  // Makes the table worth its cost for this many products. Returns whether it changed.
  bool fit(size_t products) {
    const auto width = std::clamp<uint32_t>(std::bit_width(products / 4), 3, 15);
    if (!table_.empty() && width <= windows_.widest() + 1) return false;
    windows_ = Windows::of_width(256, width);
    table_.resize(windows_.count * stride());
    for_indices(windows_.count, 1, [&](size_t window) {
      const Affine<Group> unit = (base_ * Fr(2).pow(windows_.start(window))).to_affine();
      std::vector<Point<Group>> multiples(stride());
      Point<Group> sum;
      for (Point<Group>& multiple : multiples) multiple = sum += unit;
      to_affine<Group>(multiples, std::span(table_).subspan(window * stride(), stride()));
    });
    return true;
  }

  // Its time depends on the scalar.
  [[nodiscard]] Point<Group> times(const Fr& scalar) const {
    const Fr::Limbs limbs = scalar.to_limbs();
    Point<Group> plus;
    Point<Group> minus;
    for (uint32_t window = 0; window < windows_.count; ++window) {
      const int32_t digit = windows_.digit(window, limbs);
      if (digit != 0)
        (digit > 0 ? plus : minus) += table_[(window * stride()) + std::abs(digit) - 1];
    }
    return plus - minus;
  }

  [[nodiscard]] const Windows& windows() const { return windows_; }
  // For each window, the base times each digit from 1 to 2^(widest - 1) in that place.
  [[nodiscard]] std::span<const Affine<Group>> table() const { return table_; }

 private:
  [[nodiscard]] size_t stride() const { return size_t{1} << (windows_.widest() - 1); }

  Point<Group> base_;
  Windows windows_{};
  std::vector<Affine<Group>> table_;
};

}  // namespace filprove
