// Adds up chains in affine coordinates. A thread takes one step along each of a batch of chains,
// and those additions share an inversion by Montgomery's trick.
//
// An addition begins in one sweep over the batch, which multiplies the denominators up, and ends in
// the next, which runs the other way with the inverse and begins the following addition at once.
// Its six products come in three pairs with a shared factor. Between sweeps a chain keeps only two
// field elements in memory, and the point that is being added is read again.
//
// Between products a thread waits for no memory: what the next addition needs is fetched meanwhile.
#include <bit>

#include "cuda/kernels/block.h"
#include "cuda/kernels/buckets.h"
#include "cuda/kernels/chains.h"
#include "cuda/kernels/fetch.h"

namespace filprove::cuda {
namespace {

// A chain's sum between two additions, in the form that takes the fewest instructions. Points are
// never negated. Instead the sum has the sign of the last point, and the next addition looks at
// whether the sign changes.
template <class F>
struct Carried {
  static FILPROVE_HOST_DEVICE Carried of(const AffinePoint<F>& point) {
    return {-point.x, point.y};
  }

  [[nodiscard]] FILPROVE_HOST_DEVICE AffinePoint<F> point(bool negated) const {
    const F reduced = tightened(raised(y));
    return {-minus_x, negated ? -reduced : reduced};
  }

  F minus_x;
  F y;  // a signed value
};

// An addition that has begun: the sum's -x, and the slope's numerator times all denominators before
// it. A flag in the spare bits of x marks the other cases.
template <class F>
struct Begun {
  static constexpr uint32_t kEnded = 1U << 31;  // the two are the result, which needs no slope
  static constexpr uint32_t kDoubling = 1U << 30;

  static FILPROVE_HOST_DEVICE uint32_t& flags(F& x) {
    if constexpr (std::is_same_v<F, Fp>) {
      return x.limbs[Fp::kLimbs - 1];
    } else {
      return x.re.limbs[Fp::kLimbs - 1];
    }
  }

  F minus_x;
  F numerator;
};

template <class F>
struct AddChains {
  using Point = AffinePoint<F>;
  static constexpr uint32_t kThreads = affine_threads(sizeof(Point));
  // A row's begun additions, interleaved by 16 bytes so that a warp reads and writes whole lines.
  static constexpr uint32_t kQuads = sizeof(Begun<F>) / sizeof(Quad);
  using BegunRow = std::array<Quad, kQuads * kThreads>;

  struct Shared {
    std::array<F, kThreads> products;
    std::array<F, kThreads> inverses;
    BegunRow begun;
    std::array<Point, kThreads> ending;
    std::array<Point, kThreads> beginning;
  };

  // A row is a chain for each thread of a block. Blocks take shares of the rows until none is left.
  // A multiprocessor favours some blocks over others, so the shares come in waves: each has half of
  // the work that is left, and the short ones at the end even things out.
  FILPROVE_HOST_DEVICE void operator()(const Block<kThreads>& block) const {
    uint32_t& taken = *as<uint32_t>(block.shared);
    FILPROVE_ROLLED
    while (true) {
      block.each_below(1, [&](uint32_t) { taken = atomic_add(chains.schedule->tickets[part], 1); });
      const uint32_t ticket = taken;
      if (ticket >= waves * blocks) return;
      uint32_t row = first_row(ticket);
      const uint32_t end = first_row(ticket + 1);
      block.each([](uint32_t) {});
      FILPROVE_ROLLED
      for (uint32_t left = (end - row + batch - 1) / batch; left > 0; --left) {
        const uint32_t rows = (end - row) / left;
        add_batch(block, row, rows);
        row += rows;
      }
    }
  }

  [[nodiscard]] FILPROVE_HOST_DEVICE uint32_t rows_longer_than(uint32_t length) const {
    return (chains.schedule->longer_than[length] + kThreads - 1) / kThreads;
  }

  [[nodiscard]] FILPROVE_HOST_DEVICE uint32_t first_row(uint32_t ticket) const {
    const auto work_before = [&](uint32_t row) {
      // Fetching and storing a bucket takes about as long as a step.
      uint32_t steps = std::min(row, rows_longer_than(0));
      FILPROVE_ROLLED
      for (uint32_t step = first_step; step < longest; ++step) {
        steps += std::min(row, rows_longer_than(step));
      }
      return steps;
    };
    // In units of the last wave's shares.
    const uint32_t wave = std::min(ticket / blocks, waves - 1);
    const uint32_t all = blocks << (waves - 1);
    const uint32_t share = wave + 1 < waves ? 1U << (waves - 2 - wave) : 1;
    const uint32_t before =
        (part * all) + all - (all >> wave) + ((ticket - (wave * blocks)) * share);
    const uint64_t work = uint64_t{work_before(~0U)} * before / (all * parts);
    return partition_point(rows_longer_than(0),
                           [&](uint32_t row) { return work_before(row) < work; });
  }

  FILPROVE_HOST_DEVICE void add_batch(const Block<kThreads>& block, uint32_t first,
                                      uint32_t rows) const {
    Shared& shared = *as<Shared>(block.shared);
    BegunRow* begun = as<BegunRow>(memory) + (size_t{block.index} * batch);
    FILPROVE_ROLLED
    for (uint32_t step = first_step;; ++step) {
      block.each([&](uint32_t thread) { sweep(shared, begun, thread, first, rows, step); });
      if (rows_longer_than(step) <= first) return;
      rows = std::min(rows, rows_longer_than(step) - first);
      // Each warp has a scheduler of its own, so they take turns.
      block.each([&](uint32_t thread) {
        if (thread / kWarp == (block.index + step) % (kThreads / kWarp)) {
          invert(&shared, thread % kWarp);
        }
      });
    }
  }

  // The products of one lane of every warp, again with one inversion.
  static FILPROVE_OUT_OF_LINE void invert(Shared* shared, uint32_t lane) {
    F running = shared->products[lane];
    FILPROVE_ROLLED
    for (uint32_t i = lane + kWarp; i < kThreads; i += kWarp) {
      shared->inverses[i] = running;
      running = loose_product(running, shared->products[i]);
    }
    running = running.inverse();
    FILPROVE_ROLLED
    for (uint32_t i = lane + kThreads - kWarp; i >= kWarp; i -= kWarp) {
      const SharedFactor<F> inverse(running);
      shared->inverses[i] = inverse.times(shared->inverses[i]);
      running = inverse.times(shared->products[i]);
    }
    shared->inverses[lane] = running;
  }

  // Ends the additions of step - 1, and begins those of `step`.
  FILPROVE_HOST_DEVICE void sweep(Shared& shared, BegunRow* rows_begun, uint32_t thread,
                                  uint32_t first, uint32_t rows, uint32_t step) const {
    const Schedule& schedule = *chains.schedule;
    const uint32_t going_on = schedule.longer_than[step];
    const uint32_t open = step > 0 ? schedule.longer_than[step - 1] : going_on;
    const uint32_t pieces = schedule.pieces();
    const uint32_t* ending = step > 0 ? chains.diagonal(step - 1) : chains.bucket_of;
    const uint32_t* beginning = chains.diagonal(step);
    const uint32_t stride = step % 2 == 0 ? 1 : ~0U;
    const auto chain_in = [&](uint32_t row) { return ((first + row) * kThreads) + thread; };

    // The first sweep has nothing to end. It starts from that point, or from the chain's bucket.
    struct References {
      uint32_t ending = 0;
      uint32_t beginning = 0;
    };
    const auto references_in = [&](uint32_t row) {
      References found;
      if (row >= rows) return found;
      const uint32_t chain = chain_in(row);
      if (chain < open && (step > 0 || chain >= pieces)) found.ending = ending[chain];
      if (chain < going_on) found.beginning = beginning[chain];
      return found;
    };
    // A row's references are loaded two rows ahead, and its points one.
    uint32_t row = step % 2 == 0 ? 0 : rows - 1;
    References next = references_in(row);
    uint32_t signs = 0;  // of the last fetch: kNegated for `ending`, and 1 if `beginning` differs
    const auto fetch_row = [&](uint32_t at) {
      const bool is_bucket = step == 0 && chain_in(at) >= pieces && chain_in(at) < open;
      fetch_scattered(shared.ending.data(), thread,
                      is_bucket ? chains.buckets + next.ending : chains.place(next.ending));
      fetch_scattered(shared.beginning.data(), thread, chains.place(next.beginning));
      if (step > first_step) {
        Quad* const to = &shared.begun[thread];
        const Quad* const from = &rows_begun[at][thread];
        FILPROVE_UNROLL
        for (uint32_t i = 0; i < kQuads * kThreads; i += kThreads) fetch(to + i, from + i);
      }
      close_fetches();
      signs = (next.ending & kNegated) | (next.ending ^ next.beginning) >> 31;
      next = references_in(at + stride);
    };

    shared.products[thread] = F::one();
    fetch_row(row);
    FILPROVE_ROLLED
    for (; row < rows; row += stride) {
      keep_in_step();
      const uint32_t chain = chain_in(row);
      await_fetches();
      const uint32_t bucket =
          chain >= going_on && chain < open && chain >= pieces ? chains.bucket_of[chain] : 0;

      Begun<F> begun{};
      F run{};
      if (chain < open) {
        Carried<F> sum;
        if (step > first_step) {
          sum = end(shared, thread);
        } else {
          const bool has_start = step > 0 || chain >= pieces;
          sum = Carried<F>::of(has_start ? read_shared(shared.ending[thread]) : Point{});
        }
        if (chain < going_on) {
          begun = slope_of(sum, shared.beginning[thread], (signs & 1) != 0, run);
        } else {
          *(chain < pieces ? chains.partials + chain : chains.buckets + bucket) =
              sum.point((signs & kNegated) != 0);
        }
      }
      if (row + stride < rows) fetch_row(row + stride);
      if (chain >= going_on) continue;

      if ((Begun<F>::flags(begun.minus_x) & Begun<F>::kEnded) == 0) {
        const SharedFactor<F> before(read_shared(shared.products[thread]));
        shared.products[thread] = before.times(run);
        begun.numerator = before.times(begun.numerator);
      }
      const auto quads = std::bit_cast<std::array<Quad, kQuads>>(begun);
      FILPROVE_UNROLL
      for (uint32_t i = 0; i < kQuads; ++i) rows_begun[row][(i * kThreads) + thread] = quads[i];
    }
  }

  // The slope's numerator, and its denominator in `run`.
  static FILPROVE_HOST_DEVICE Begun<F> slope_of(const Carried<F>& sum, const Point& fetched,
                                                bool changes_sign, F& run) {
    const F x = read_shared(fetched.x);
    run = loose_sum(x, sum.minus_x);
    if (fingerprint(sum.minus_x) == 0 || fingerprint(x) == 0 || may_cancel(run)) [[unlikely]] {
      return unusual_slope(sum.point(changes_sign), read_shared(fetched), run);
    }
    return {sum.minus_x, wide_sum(read_shared(fetched.y), sum.y, !changes_sign)};
  }

  static FILPROVE_HOST_DEVICE Begun<F> unusual_slope(const Point& sum, const Point& point, F& run) {
    Begun<F> begun{-sum.x, point.y - sum.y};
    const bool vertical = (point.x - sum.x).is_zero();
    if (point.is_identity() || sum.is_identity() || (vertical && !begun.numerator.is_zero())) {
      const Point result = point.is_identity() ? sum : (sum.is_identity() ? point : Point{});
      begun = {-result.x, result.y};
      Begun<F>::flags(begun.minus_x) |= Begun<F>::kEnded;
    } else if (vertical) {
      const F xx = sum.x.square();
      begun.numerator = xx + xx + xx;
      Begun<F>::flags(begun.minus_x) |= Begun<F>::kDoubling;
      run = sum.y + sum.y;
    }
    return begun;
  }

  // The thread's inverse is that of the denominators up to this one, and becomes that of those
  // before it.
  static FILPROVE_HOST_DEVICE Carried<F> end(Shared& shared, uint32_t thread) {
    const Point& point = shared.ending[thread];
    const auto numerator = [&] {
      return read_shared<F>(&shared.begun[(kQuads / 2 * kThreads) + thread], kThreads);
    };
    uint32_t flags = 0;
    const auto minus_old_x = [&] {
      F x = read_shared<F>(&shared.begun[thread], kThreads);
      flags = Begun<F>::flags(x);
      Begun<F>::flags(x) &= ~(Begun<F>::kEnded | Begun<F>::kDoubling);
      return x;
    };

    F run = loose_sum(read_shared(point.x), minus_old_x());
    if ((flags & (Begun<F>::kEnded | Begun<F>::kDoubling)) != 0) [[unlikely]] {
      if ((flags & Begun<F>::kEnded) != 0) return {minus_old_x(), numerator()};
      run = read_shared(point.y);
      run = loose_sum(run, run);
    }
    const SharedFactor<F> inverse(read_shared(shared.inverses[thread]));
    shared.inverses[thread] = inverse.times(run);
    const F slope = inverse.times(numerator());

    const SharedFactor<F> by_slope(slope);
    F minus_x = by_slope.times(slope);
    minus_x = signed_difference(read_shared(point.x), minus_x);
    minus_x = raised(signed_difference(minus_x, minus_old_x()));
    const F rise = by_slope.times(loose_sum(read_shared(point.x), minus_x));
    return {minus_x, signed_difference(rise, read_shared(point.y))};
  }

  Chains<F, AffinePoint<F>> chains;
  std::byte* memory;
  uint32_t first_step;  // 1 if chains start from their first points
  uint32_t longest;
  uint32_t batch;
  uint32_t blocks;
  uint32_t waves;
  uint32_t part;  // of the work, for this launch
  uint32_t parts;
};

}  // namespace

uint32_t affine_blocks_that_fit() {
  using Kernel = AddChains<Fp>;
  static_assert(sizeof(Kernel::Shared) == kAffineSharedBytes &&
                sizeof(AddChains<Fp2>::Shared) == kAffineSharedBytes);
  return blocks_that_fit<kAffineBlocks, Kernel::kThreads, Kernel>(kAffineSharedBytes);
}

template <class Group>
void enqueue_affine_chains(Stream& stream, const ChainWork& work, uint32_t part) {
  using F = FieldOf<Group>;
  using Kernel = AddChains<F>;
  const ChainLoad& load = work.load;
  const uint32_t blocks = work.plan.threads / Kernel::kThreads;
  launch_blocks<kAffineBlocks, Kernel::kThreads>(
      stream, blocks, sizeof(typename Kernel::Shared),
      Kernel{Chains<F, AffinePoint<F>>::of(work), work.buffers.begun, work.is_first ? 1U : 0U,
             load.longest, work.plan.batch, blocks, load.waves, part, load.parts});
}

template void enqueue_affine_chains<Group1>(Stream&, const ChainWork&, uint32_t);
template void enqueue_affine_chains<Group2>(Stream&, const ChainWork&, uint32_t);

}  // namespace filprove::cuda
