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

// An addition that has begun: the sum's x, and the slope's numerator times all denominators before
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

  F x;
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
      for (uint32_t step = 0; step < longest; ++step) {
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
    for (uint32_t step = 0;; ++step) {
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

    // The first sweep has nothing to end, and fetches the chain's bucket in place of that point.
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
    const auto fetch_row = [&](uint32_t row, const References& references) {
      const bool is_bucket = step == 0 && chain_in(row) >= pieces && chain_in(row) < open;
      fetch_scattered(
          shared.ending.data(), thread,
          is_bucket ? chains.buckets + references.ending : chains.place(references.ending));
      fetch_scattered(shared.beginning.data(), thread, chains.place(references.beginning));
      if (step == 0) return;
      Quad* const to = &shared.begun[thread];
      const Quad* const from = &rows_begun[row][thread];
      FILPROVE_UNROLL
      for (uint32_t i = 0; i < kQuads * kThreads; i += kThreads) fetch(to + i, from + i);
    };

    shared.products[thread] = F::one();
    uint32_t row = step % 2 == 0 ? 0 : rows - 1;
    References next = references_in(row);
    fetch_row(row, next);
    FILPROVE_ROLLED
    for (; row < rows; row += stride) {
      keep_in_step();
      const uint32_t chain = chain_in(row);
      const bool negates_ending = (next.ending & kNegated) != 0;
      const bool negates_beginning = (next.beginning & kNegated) != 0;
      next = references_in(row + stride);
      const uint32_t bucket =
          chain >= going_on && chain < open && chain >= pieces ? chains.bucket_of[chain] : 0;
      await_fetches();

      Point sum{};
      if (chain < open && step > 0) {
        sum = end(shared, thread, negates_ending);
      } else if (chain < open && chain >= pieces) {
        sum = read_shared(shared.ending[thread]);
      }
      Begun<F> begun{};
      F run{};
      if (chain < going_on) {
        const Point& point = shared.beginning[thread];
        begun = slope_of(sum, {read_shared(point.x), signed_y(point, negates_beginning)}, run);
      } else if (chain < open) {
        *(chain < pieces ? chains.partials + chain : chains.buckets + bucket) = sum;
      }
      if (row + stride < rows) fetch_row(row + stride, next);
      if (chain >= going_on) continue;

      if ((Begun<F>::flags(begun.x) & Begun<F>::kEnded) == 0) {
        const SharedFactor<F> before(read_shared(shared.products[thread]));
        shared.products[thread] = before.times(run);
        begun.numerator = before.times(begun.numerator);
      }
      const auto quads = std::bit_cast<std::array<Quad, kQuads>>(begun);
      FILPROVE_UNROLL
      for (uint32_t i = 0; i < kQuads; ++i) rows_begun[row][(i * kThreads) + thread] = quads[i];
    }
  }

  static FILPROVE_HOST_DEVICE F signed_y(const Point& fetched, bool negated) {
    F y = read_shared(fetched.y);
    if (negated) y = reflected(y);
    return y;
  }

  // The slope's numerator, and its denominator in `run`.
  static FILPROVE_HOST_DEVICE Begun<F> slope_of(const Point& sum, const Point& point, F& run) {
    Begun<F> begun{sum.x, loose_difference(point.y, sum.y)};
    run = loose_difference(point.x, sum.x);
    if (fingerprint(sum.x) == 0 || fingerprint(point.x) == 0 ||
        fingerprint(sum.x) == fingerprint(point.x)) [[unlikely]] {
      const bool vertical = (point.x - sum.x).is_zero();
      if (point.is_identity() || sum.is_identity() || (vertical && !(point.y - sum.y).is_zero())) {
        const Point result = point.is_identity() ? sum : (sum.is_identity() ? point : Point{});
        begun = {result.x, result.y};
        Begun<F>::flags(begun.x) |= Begun<F>::kEnded;
      } else if (vertical) {
        const F xx = sum.x.square();
        begun.numerator = xx + xx + xx;
        Begun<F>::flags(begun.x) |= Begun<F>::kDoubling;
        run = sum.y + sum.y;
      }
    }
    return begun;
  }

  // The thread's inverse is that of the denominators up to this one, and becomes that of those
  // before it.
  static FILPROVE_HOST_DEVICE Point end(Shared& shared, uint32_t thread, bool negated) {
    const Point& point = shared.ending[thread];
    const auto numerator = [&] {
      return read_shared<F>(&shared.begun[(kQuads / 2 * kThreads) + thread], kThreads);
    };
    uint32_t flags = 0;
    const auto old_x = [&] {
      F x = read_shared<F>(&shared.begun[thread], kThreads);
      flags = Begun<F>::flags(x);
      Begun<F>::flags(x) &= ~(Begun<F>::kEnded | Begun<F>::kDoubling);
      return x;
    };

    F run = loose_difference(read_shared(point.x), old_x());
    if ((flags & (Begun<F>::kEnded | Begun<F>::kDoubling)) != 0) [[unlikely]] {
      if ((flags & Begun<F>::kEnded) != 0) return {old_x(), numerator()};
      run = signed_y(point, negated);
      run = run + run;
    }
    const SharedFactor<F> inverse(read_shared(shared.inverses[thread]));
    shared.inverses[thread] = inverse.times(run);
    const F slope = inverse.times(numerator());

    const SharedFactor<F> by_slope(slope);
    F x3 = tightened(by_slope.times(slope));
    x3 = x3 - old_x();
    const F x = read_shared(point.x);
    x3 = x3 - x;
    const F rise = tightened(by_slope.times(loose_difference(x, x3)));
    return {x3, rise - signed_y(point, negated)};
  }

  Chains<F, AffinePoint<F>> chains;
  std::byte* memory;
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
      Kernel{Chains<F, AffinePoint<F>>::of(work), work.buffers.begun, load.longest, work.plan.batch,
             blocks, load.waves, part, load.parts});
}

template void enqueue_affine_chains<Group1>(Stream&, const ChainWork&, uint32_t);
template void enqueue_affine_chains<Group2>(Stream&, const ChainWork&, uint32_t);

}  // namespace filprove::cuda
