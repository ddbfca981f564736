// One warp computes 32 hashes. Each lane does the S-boxes of one hash on the integer multiplier,
// and the warp does all products by constants on tensor cores. poseidon_tables.h has the algebra.
#include "cuda/trees/poseidon.h"

#include "cuda/trees/constant_product.h"
#include "cuda/trees/poseidon_tables.h"

namespace filprove::cuda {
namespace {

template <uint32_t kArity>
class WarpHash {
 public:
  FILPROVE_HOST_DEVICE WarpHash(const Hashes& hashes, Slot* slots)
      : hashes_(hashes), matrices_(as<ProductMatrix>(hashes.tables)), slots_(slots) {}

  // The hashes from `first` on.
  FILPROVE_HOST_DEVICE void run(uint32_t first) const {
    first_boxes(first);
    FILPROVE_ROLLED
    for (uint32_t step = 0; step <= PoseidonLayout::kDigest; ++step) {
      if (step == PoseidonLayout::kExit) partial_rounds();
      mix(step);
    }
    each_lane([&](uint32_t lane) {
      if (first + lane >= hashes_.count) return;
      as<Scalar>(hashes_.digests)[first + lane] = Scalar::below_modulus(slots_[0].at(lane));
    });
  }

 private:
  static FILPROVE_HOST_DEVICE constexpr PoseidonLayout layout() { return {kArity}; }

  [[nodiscard]] FILPROVE_HOST_DEVICE Scalar key(uint32_t index) const {
    return load(as<Scalar>(matrices_ + layout().matrices()) + index);
  }

  FILPROVE_HOST_DEVICE void first_boxes(uint32_t first) const {
    each_lane([&](uint32_t lane) {
      // Lanes past the end repeat the last hash.
      const uint64_t hash = std::min(first + lane, hashes_.count - 1);
      const Scalar* input = as<Scalar>(hashes_.inputs) + (hash * hashes_.hash_stride);
      slots_[0].store(lane, key(0).limbs);
      Scalar next = load(input);
      FILPROVE_ROLLED
      for (uint32_t i = 1; i <= kArity; ++i) {
        const Scalar x = next + key(i);
        if (i < kArity) next = load(input += hashes_.input_stride);
        slots_[i].store(lane, fifth_power(x.limbs));
      }
    });
  }

  // One matrix, and the S-boxes after it. The state moves to registers, which frees its slots.
  FILPROVE_HOST_DEVICE void mix(uint32_t step) const {
    std::array<PerLane<Operand>, kArity + 1> state;
    sync_lanes();
    FILPROVE_UNROLL
    for (uint32_t j = 0; j <= kArity; ++j) state[j] = operand_of(slots_[j]);
    sync_lanes();

    const bool has_boxes = step != PoseidonLayout::kEntry && step != PoseidonLayout::kDigest;
    const uint32_t rows = step == PoseidonLayout::kDigest ? 1 : kArity + 1;
    FILPROVE_ROLLED
    for (uint32_t i = 0; i < rows; ++i) {
      const ProductMatrix* row = matrices_ + layout().row(step, i);
      PerLane<ColumnSums> sums{};
      FILPROVE_UNROLL
      for (uint32_t j = 0; j <= kArity; ++j) add_product(sums, state[j], row + j);
      const PerLane<Unreduced> total = totals(sums, slots_ + i);
      each_lane([&](uint32_t lane) {
        const Element x = divided_by_limb(total[lane] + widened(key(layout().key(step, i)).limbs));
        slots_[i].store(lane, has_boxes ? fifth_power(x) : x);
      });
    }
  }

  // A round's products do not depend on its S-box, so the two are interleaved.
  FILPROVE_HOST_DEVICE void partial_rounds() const {
    Slot* const scratch = slots_ + kArity;
    PerLane<Element> x;
    each_lane([&](uint32_t lane) { x[lane] = scratch->at(lane); });
    uint32_t newest = 0;
    FILPROVE_ROLLED
    for (uint32_t round = 0; round < layout().partial_rounds(); ++round) {
      sync_lanes();
      PerLane<ColumnSums> w_sums{};
      PerLane<ColumnSums> x_sums{};
      PerLane<Element> power = x;
      uint32_t slot = newest;
      FILPROVE_UNROLL
      for (uint32_t third = 0; third < 3; ++third) {
        FILPROVE_UNROLL
        for (uint32_t i = third * kArity / 3; i < (third + 1) * kArity / 3; ++i) {
          if (i > 0) slot = (slot == 0 ? kArity : slot) - 1;
          const PerLane<Operand> w = operand_of(slots_[slot]);
          add_product(w_sums, w, matrices_ + (layout().feedback() + (2 * i)));
          add_product(x_sums, w, matrices_ + (layout().feedback() + (2 * i) + 1));
        }
        each_lane([&](uint32_t lane) {
          power[lane] =
              third < 2 ? montgomery_square(power[lane]) : fifth_power(x[lane], power[lane]);
        });
      }
      newest = slot;  // the oldest makes way
      const PerLane<Unreduced> w_total = totals(w_sums, scratch);
      const PerLane<Unreduced> x_total = totals(x_sums, scratch);
      each_lane([&](uint32_t lane) {
        const Unreduced y = widened(power[lane]) + widened(key(layout().partial_key(round)).limbs);
        slots_[newest].store(lane, divided_by_limb(w_total[lane] + y));
        x[lane] = divided_by_limb(multiply_add(x_total[lane], y, layout().gain()));
      });
    }
    each_lane([&](uint32_t lane) { scratch->store(lane, x[lane]); });
  }

  const Hashes& hashes_;
  const ProductMatrix* matrices_;
  Slot* slots_;
};

// Neighbouring hashes go to different blocks, so that a short row still uses every multiprocessor.
template <uint32_t kArity>
FILPROVE_HOST_DEVICE void run_warp(const HashGrid& grid, const Hashes& hashes, uint32_t block,
                                   uint32_t warp, Quad* shared) {
  const WarpHash<kArity> hash(hashes, as<Slot>(shared) + (warp * (kArity + 2)));
  const uint32_t stride = grid.blocks * grid.warps * kLanes;
  FILPROVE_ROLLED
  for (uint32_t first = ((warp * grid.blocks) + block) * kLanes; first < hashes.count;
       first += stride) {
    hash.run(first);
  }
}

#ifdef __CUDACC__
template <uint32_t kArity, uint32_t kWarps>
__global__ void __launch_bounds__(kWarps* kLanes, 1)
    poseidon(const __grid_constant__ HashGrid grid, const __grid_constant__ Hashes hashes) {
  extern __shared__ Quad block_memory[];
  run_warp<kArity>(grid, hashes, blockIdx.x, uniform_below(threadIdx.x / kLanes, kWarps),
                   block_memory);
}
#endif

template <uint32_t kArity>
void launch_poseidon([[maybe_unused]] Stream& stream, const HashGrid& grid, const Hashes& hashes) {
  const uint32_t bytes = grid.warps * HashGrid::warp_bytes(kArity);
#ifdef __CUDACC__
  // Up to eight warps can each have all the registers that a thread may.
  const auto kernel = grid.warps <= 8 ? poseidon<kArity, 8> : poseidon<kArity, HashGrid::kMaxWarps>;
  const uint32_t threads = grid.warps * kLanes;
  const size_t asked = prepare_launch({reinterpret_cast<const void*>(kernel), threads, bytes}, 1);
  kernel<<<grid.blocks, threads, asked, static_cast<cudaStream_t>(stream.handle())>>>(grid, hashes);
  check_launch();
#else
  FILPROVE_ASSERT(bytes <= device_traits().block_shared_bytes);
  std::vector<Quad> shared(bytes / sizeof(Quad));
  for (uint32_t block = grid.blocks; block-- > 0;) {
    std::memset(shared.data(), 0xa5, bytes);
    for (uint32_t warp = grid.warps; warp-- > 0;) {
      run_warp<kArity>(grid, hashes, block, warp, shared.data());
    }
  }
#endif
}

}  // namespace

void enqueue_poseidon(Stream& stream, const HashGrid& grid, const Hashes& hashes) {
  if (hashes.arity == 2) launch_poseidon<2>(stream, grid, hashes);
  if (hashes.arity == 8) launch_poseidon<8>(stream, grid, hashes);
  if (hashes.arity == 11) launch_poseidon<11>(stream, grid, hashes);
}

}  // namespace filprove::cuda
