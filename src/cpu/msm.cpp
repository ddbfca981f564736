#include "cpu/msm.h"

#include <oneapi/tbb/task_arena.h>

#include <cstring>
#include <vector>

#include "math/digits.h"
#include "math/parallel.h"

namespace filprove::cpu {
namespace {

constexpr uint32_t kScalarBits = 256;

// blst's coordinate arithmetic under one set of names.
void mul(blst_fp& out, const blst_fp& a, const blst_fp& b) { blst_fp_mul(&out, &a, &b); }
void mul(blst_fp2& out, const blst_fp2& a, const blst_fp2& b) { blst_fp2_mul(&out, &a, &b); }
void sub(blst_fp& out, const blst_fp& a, const blst_fp& b) { blst_fp_sub(&out, &a, &b); }
void sub(blst_fp2& out, const blst_fp2& a, const blst_fp2& b) { blst_fp2_sub(&out, &a, &b); }
void square(blst_fp& out, const blst_fp& a) { blst_fp_sqr(&out, &a); }
void square(blst_fp2& out, const blst_fp2& a) { blst_fp2_sqr(&out, &a); }
void invert(blst_fp& value) { blst_fp_inverse(&value, &value); }
void invert(blst_fp2& value) { blst_fp2_inverse(&value, &value); }

// Affine buckets. Additions wait in a batch that shares one inversion, so each costs six products
// instead of ten. One that cannot join (its bucket is waiting already, or it would double or
// cancel) goes to a projective bucket on the side.
template <class Group>
class Buckets {
 public:
  explicit Buckets(size_t count)
      : sums_(count),
        side_(count),
        states_(count, kEmpty),
        batch_size_(std::clamp<size_t>(count / 8, 1, 512)) {
    batch_.reserve(batch_size_);
  }

  void add(uint32_t bucket, Affine<Group> point, bool negate) {
    if (negate) sub(point.raw.y, Field{}, point.raw.y);
    if (states_[bucket] == kEmpty) {
      sums_[bucket] = point;
      states_[bucket] = kReady;
    } else if (states_[bucket] == kWaiting ||
               std::memcmp(&sums_[bucket].raw.x, &point.raw.x, sizeof(Field)) == 0) {
      side_[bucket] += point;
    } else {
      states_[bucket] = kWaiting;
      batch_.push_back({point.raw, bucket});
      if (batch_.size() == batch_size_) flush();
    }
  }

  void prefetch(uint32_t bucket) const {
    __builtin_prefetch(&sums_[bucket].raw.x);
    __builtin_prefetch(&sums_[bucket].raw.y);
  }

  // The sum of (b + 1) * bucket b.
  Point<Group> weighted_total() {
    flush();
    Point<Group> running;
    Point<Group> total;
    for (size_t bucket = sums_.size(); bucket-- > 0;) {
      if (states_[bucket] != kEmpty) running += sums_[bucket];
      if (std::memcmp(&side_[bucket].raw.z, &kZero, sizeof(Field)) != 0) running += side_[bucket];
      total += running;
    }
    return total;
  }

 private:
  using Field = typename Group::Field;
  enum State : uint8_t { kEmpty, kReady, kWaiting };
  struct Addition {
    typename Group::RawAffine point;
    uint32_t bucket;
    Field run;      // the difference of the two x
    Field product;  // of the runs up to this one
  };
  static constexpr Field kZero{};

  void flush() {
    if (batch_.empty()) return;
    for (size_t i = 0; i < batch_.size(); ++i) {
      Addition& addition = batch_[i];
      sub(addition.run, addition.point.x, sums_[addition.bucket].raw.x);
      addition.product = addition.run;
      if (i > 0) mul(addition.product, batch_[i - 1].product, addition.run);
    }
    Field inverse = batch_.back().product;
    invert(inverse);
    for (size_t i = batch_.size(); i-- > 0;) {
      Field slope = inverse;
      if (i > 0) {
        mul(slope, inverse, batch_[i - 1].product);
        mul(inverse, inverse, batch_[i].run);
      }
      auto& [x, y] = batch_[i].point;
      auto& sum = sums_[batch_[i].bucket].raw;
      Field term;
      sub(term, y, sum.y);
      mul(slope, slope, term);
      square(term, slope);
      sub(term, term, x);
      sub(sum.x, term, sum.x);
      sub(term, x, sum.x);
      mul(term, term, slope);
      sub(sum.y, term, y);
      states_[batch_[i].bucket] = kReady;
    }
    batch_.clear();
  }

  std::vector<Affine<Group>> sums_;
  std::vector<Point<Group>> side_;
  std::vector<State> states_;
  size_t batch_size_;
  std::vector<Addition> batch_;
};

// In field products: seven for a point and 27 for a bucket. Past 17 bits, buckets leave the cache.
uint32_t cheapest_width(size_t points) {
  const auto cost = [&](uint32_t width) {
    return Windows::of_width(kScalarBits, width).count * ((7 * points) + (27U << (width - 1)));
  };
  uint32_t best = 2;
  for (uint32_t width = 3; width <= 17; ++width) {
    if (cost(width) < cost(best)) best = width;
  }
  return best;
}

template <class Group>
Point<Group> window_sum(std::span<const Affine<Group>> bases, std::span<const Fr::Limbs> scalars,
                        const Windows& windows, uint32_t window, Work& work) {
  const auto digit_of = [&](size_t i) { return windows.digit(window, scalars[i]); };
  constexpr size_t kAhead = 4;
  Buckets<Group> buckets(size_t{1} << (windows.width(window) - 1));
  for (size_t i = 0; i < scalars.size(); ++i) {
    if (i % (1 << 18) == 0) work.checkpoint();
    if (const int32_t later = i + kAhead < scalars.size() ? digit_of(i + kAhead) : 0; later != 0) {
      buckets.prefetch(std::abs(later) - 1);
    }
    const int32_t digit = digit_of(i);
    if (digit != 0 && !bases[i].is_identity())
      buckets.add(std::abs(digit) - 1, bases[i], digit < 0);
  }
  return buckets.weighted_total();
}

}  // namespace

template <class Group>
Point<Group> msm(std::span<const Affine<Group>> bases, std::span<const Fr::Limbs> scalars,
                 int window_bits, Work& work) {
  if (scalars.empty()) return {};
  // A task is one window of one share of the points; there are about 16 windows.
  const size_t shares = std::min<size_t>((tbb::this_task_arena::max_concurrency() + 15) / 16,
                                         (scalars.size() + 1023) / 1024);
  const auto share_start = [&](size_t share) { return scalars.size() * share / shares; };
  const Windows windows = Windows::of_width(
      kScalarBits, window_bits > 0 ? window_bits : cheapest_width(share_start(1)));
  std::vector<Point<Group>> sums(windows.count * shares);
  for_indices(sums.size(), 1, [&](size_t task) {
    const size_t first = share_start(task % shares);
    const size_t count = share_start((task % shares) + 1) - first;
    sums[task] = window_sum(bases.subspan(first, count), scalars.subspan(first, count), windows,
                            task / shares, work);
  });

  Point<Group> total;
  for (uint32_t window = windows.count; window-- > 0;) {
    for (uint32_t bit = 0; bit < windows.width(window); ++bit) total = total.doubled();
    for (size_t share = 0; share < shares; ++share) total += sums[(window * shares) + share];
  }
  return total;
}

template G1 msm(std::span<const G1Affine>, std::span<const Fr::Limbs>, int, Work&);
template G2 msm(std::span<const G2Affine>, std::span<const Fr::Limbs>, int, Work&);

}  // namespace filprove::cpu
