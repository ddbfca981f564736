#include "cuda/kernels/repeats.h"

#include "cuda/kernels/block.h"

namespace filprove::cuda {
namespace {

constexpr uint32_t kWords = ScalarsView::kWords;
constexpr uint32_t kItemBits = 26;
using Words = std::array<uint32_t, kWords>;

// An item is a point of the pass in one set.
struct Items {
  [[nodiscard]] FILPROVE_HOST_DEVICE uint32_t set_of(uint32_t item) const { return item / points; }
  [[nodiscard]] FILPROVE_HOST_DEVICE uint32_t& word(uint32_t item, uint32_t i) const {
    return scalars.word(first + (set_of(item) * each) + (item % points), i);
  }

  ScalarsView scalars;
  size_t first;
  size_t each;
  uint32_t points;
};

// Returns the value before.
FILPROVE_HOST_DEVICE uint32_t compare_and_swap(uint32_t& slot, uint32_t expected, uint32_t value) {
#ifdef __CUDA_ARCH__
  return atomicCAS(&slot, expected, value);
#else
  const uint32_t before = slot;
  if (before == expected) slot = value;
  return before;
#endif
}

// Each item follows an equal one that it finds in the table, or else leads and takes that slot. The
// table is a cache that fits in L2: a slot holds an item plus one, under some bits of its hash.
struct FindLeaders {
  FILPROVE_HOST_DEVICE void operator()(uint32_t item) const {
    Words value;
    uint32_t high = 0;
    uint32_t hash = items.set_of(item);
    FILPROVE_UNROLL
    for (uint32_t i = 0; i < kWords; ++i) {
      value[i] = items.word(item, i);
      high |= i > 0 ? value[i] : 0;
      hash = (hash ^ value[i] ^ (hash >> 15)) * 0x9e3779b1U;
    }
    leaders[item] = item;
    // A bit or a small number is in one window only.
    if (high == 0) return;

    const auto is_equal = [&](uint32_t other) {
      uint32_t difference = items.set_of(other) ^ items.set_of(item);
      FILPROVE_UNROLL
      for (uint32_t i = 0; i < kWords; ++i) difference |= items.word(other, i) ^ value[i];
      return difference == 0;
    };
    uint32_t& slot = table[hash >> (32 - table_bits)];
    const uint32_t own = (hash << kItemBits) | (item + 1);
    uint32_t held = slot;
    FILPROVE_ROLLED
    for (int attempt = 0; attempt < 2; ++attempt) {
      const uint32_t other = (held & ((1U << kItemBits) - 1)) - 1;
      if (held != 0 && (held ^ own) >> kItemBits == 0 && is_equal(other)) {
        leaders[item] = other;
        is_followed[other] = 1;
        return;
      }
      const uint32_t expected = held;
      held = compare_and_swap(slot, expected, own);
      if (held == expected) return;
    }
  }

  Items items;
  uint32_t* table;
  uint32_t table_bits;
  uint32_t* leaders;
  uint32_t* is_followed;
};

struct MoveRepeats {
  FILPROVE_HOST_DEVICE void operator()(uint32_t item) const {
    const uint32_t set = items.set_of(item);
    const uint32_t leader = leaders[item];
    const uint32_t rank = followed_before[leader] - followed_before[set * items.points];
    const bool moves = followed_before[leader + 1] != followed_before[leader] && rank >> bits == 0;
    // So that even a few values spread over all of the sort's bins.
    const uint32_t number = reverse_bits(rank, bits);
    leaders[item] = moves ? number : kNoBucket;
    if (!moves) return;
    FILPROVE_UNROLL
    for (uint32_t i = 0; i < kWords; ++i) {
      uint32_t& word = items.word(item, i);
      if (leader == item) merged.word((set << bits) + number, i) = word;
      word = 0;
    }
  }

  Items items;
  uint32_t* leaders;
  const uint32_t* followed_before;
  uint32_t bits;  // of a number within its set
  ScalarsView merged;
};

}  // namespace

void enqueue_find_repeats(Stream& stream, const MsmPlan& plan, const MsmBuffers& buffers,
                          const PassScalars& pass) {
  const uint32_t sets = plan.sort.layout.sets;
  const uint32_t count = sets * pass.points;
  const Items items{pass.scalars, pass.first, pass.scalars.count / sets, pass.points};
  const ScalarsView merged{buffers.merged_scalars, size_t{sets} * plan.merged_points()};
  stream.clear(buffers.table, sizeof(uint32_t) << buffers.table_bits);
  stream.clear(buffers.numbers, sizeof(uint32_t) * (count + 1));
  stream.clear(merged.words, sizeof(uint32_t) * ScalarsView::words_for(merged.count));
  launch(
      stream, count,
      FindLeaders{items, buffers.table, buffers.table_bits, buffers.references, buffers.numbers});
  stream.exclusive_sum(buffers.numbers, count + 1, buffers.scan);
  launch(
      stream, count,
      MoveRepeats{items, buffers.references, buffers.numbers, plan.merge->layout.bits(0), merged});
}

}  // namespace filprove::cuda
