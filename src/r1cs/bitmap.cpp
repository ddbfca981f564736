#include "r1cs/bitmap.h"

#include <algorithm>
#include <bit>

namespace filprove::r1cs {

Bitmap::Bitmap(const std::vector<uint32_t>& words, uint32_t size)
    : words_((size / 32) + 1), size_(size) {
  uint32_t before = 0;
  for (size_t i = 0; i < words_.size(); ++i) {
    words_[i] = {i < words.size() ? words[i] : 0, before};
    before += std::popcount(words_[i].bits);
  }
}

uint32_t Bitmap::select(uint32_t rank) const {
  if (rank >= count()) return size_;
  const auto word = std::ranges::upper_bound(words_, rank, {}, &BitmapWord::before) - 1;
  uint32_t bits = word->bits;
  for (uint32_t skipped = word->before; skipped < rank; ++skipped) bits &= bits - 1;
  return (32 * static_cast<uint32_t>(word - words_.begin())) + std::countr_zero(bits);
}

void Bitmap::intersect(const Bitmap& other, std::span<BitmapWord> out) const {
  uint32_t before = 0;
  for (size_t i = 0; i < words_.size(); ++i) {
    out[i] = {words_[i].bits & other.words_[i].bits, before};
    before += std::popcount(out[i].bits);
  }
}

}  // namespace filprove::r1cs
