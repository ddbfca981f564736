// Adds the partial sums of overfull buckets to those buckets. A bucket's are next to each other.
#include <algorithm>
#include <utility>

#include "cuda/kernels/buckets.h"
#include "cuda/kernels/chains.h"

namespace filprove::cuda {
namespace {

constexpr uint32_t kNone = ~0U;

// Points in memory, in either coordinates.
template <class F>
struct Sums {
  [[nodiscard]] FILPROVE_HOST_DEVICE Xyzz<F> get(uint32_t i) const {
    return affine ? Xyzz<F>::of(load(as<AffinePoint<F>>(bytes) + i)) : load(as<Xyzz<F>>(bytes) + i);
  }
  FILPROVE_HOST_DEVICE void set(uint32_t i, const Xyzz<F>& sum) const {
    if (affine) {
      as<AffinePoint<F>>(bytes)[i] = Xyzz<F>::to_affine(sum);
    } else {
      as<Xyzz<F>>(bytes)[i] = sum;
    }
  }

  std::byte* bytes;
  bool affine;
};

// Each thread adds an equal slice, so the work is even however full a bucket is. A bucket belongs
// to the thread that holds its first partial sum. A thread whose slice starts in the middle of a
// bucket leaves that part as a carry, and the carries are summed in the same way.
template <class F>
struct SumSlices {
  FILPROVE_HOST_DEVICE void operator()(uint32_t thread) const {
    // Only the device knows how many there are.
    uint32_t total = schedule->pieces();
    uint32_t length = 0;
    for (uint32_t i = 0; i <= level; ++i) {
      if (i > 0) total = (total + length - 1) / length;
      length = std::max(+MsmBuffers::kShortestSlice, (total + most_threads - 1) / most_threads);
    }
    const uint32_t begin = thread * length;
    if (begin >= total) return;
    const uint32_t end = std::min(begin + length, total);

    const uint32_t carried = begin > 0 && keys[begin - 1] == keys[begin] ? keys[begin] : kNone;
    carry_keys[thread] = carried;
    Xyzz<F> sum{};
    FILPROVE_ROLLED
    for (uint32_t i = begin; i < end; ++i) {
      const uint32_t key = keys[i];
      if (key == kNone) continue;
      if (key != carried && (i == begin || keys[i - 1] != key)) sum = buckets.get(key);
      sum += source.get(i);
      if (i + 1 < end && keys[i + 1] == key) continue;
      (key == carried ? carry_sums : buckets).set(key == carried ? thread : key, sum);
    }
  }

  const Schedule* schedule;
  uint32_t level;
  uint32_t most_threads;
  const uint32_t* keys;
  Sums<F> source;
  Sums<F> buckets;
  uint32_t* carry_keys;
  Sums<F> carry_sums;
};

}  // namespace

template <class Group>
void enqueue_partial_sums(Stream& stream, const ChainWork& work) {
  using F = FieldOf<Group>;
  auto [carries, next] = work.buffers.carries;
  const uint32_t* keys = work.buffers.bucket_of;
  Sums<F> source{work.buffers.partials, work.affine};
  for (uint32_t level = 0, most = work.load.most_pieces; most > 0; ++level) {
    const uint32_t threads =
        std::min<uint32_t>(divide_up(most, MsmBuffers::kShortestSlice), work.plan.threads);
    const Sums<F> carry_sums{carries.sums, false};
    launch<2>(stream, threads,
              SumSlices<F>{work.buffers.schedule,
                           level,
                           work.plan.threads,
                           keys,
                           source,
                           {work.buckets, work.affine},
                           carries.keys,
                           carry_sums});
    keys = carries.keys;
    source = carry_sums;
    most = threads > 1 ? threads : 0;
    std::swap(carries, next);
  }
}

template void enqueue_partial_sums<Group1>(Stream&, const ChainWork&);
template void enqueue_partial_sums<Group2>(Stream&, const ChainWork&);

}  // namespace filprove::cuda
