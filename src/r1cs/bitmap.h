// A set of aux variables, as a bitmap with rank and select.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "base/portable.h"

namespace filprove::r1cs {

// 32 positions of a bitmap, and the number of members before them.
struct alignas(8) BitmapWord {
  uint32_t bits = 0;
  uint32_t before = 0;

  // Both take a position in the whole bitmap that falls in this word.
  [[nodiscard]] FILPROVE_HOST_DEVICE bool test(uint32_t position) const {
    return (bits >> (position % 32) & 1) != 0;
  }
  [[nodiscard]] FILPROVE_HOST_DEVICE uint32_t rank(uint32_t position) const {
    const uint32_t lower = bits & ((1U << (position % 32)) - 1);
#ifdef __CUDA_ARCH__
    return before + __popc(lower);
#else
    return before + __builtin_popcount(lower);
#endif
  }
};

class Bitmap {
 public:
  Bitmap() : Bitmap({}, 0) {}
  // Position i is bit i % 32 of words[i / 32]; missing words are zero.
  Bitmap(const std::vector<uint32_t>& words, uint32_t size);

  [[nodiscard]] uint32_t size() const { return size_; }
  [[nodiscard]] uint32_t count() const { return rank(size_); }
  [[nodiscard]] bool test(uint32_t position) const { return words_[position / 32].test(position); }
  // The number of members below `position`, which may equal size().
  [[nodiscard]] uint32_t rank(uint32_t position) const {
    return words_[position / 32].rank(position);
  }
  // The position of the member with this rank; size() for count().
  [[nodiscard]] uint32_t select(uint32_t rank) const;
  // size() / 32 + 1 words.
  [[nodiscard]] const std::vector<BitmapWord>& words() const { return words_; }
  // Writes as many words, those of the intersection. The sizes must be equal.
  void intersect(const Bitmap& other, std::span<BitmapWord> out) const;

 private:
  std::vector<BitmapWord> words_;
  uint32_t size_;
};

}  // namespace filprove::r1cs
