// The pieces of which key files are made: big-endian counts and uncompressed points.
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <span>
#include <vector>

#include "base/file.h"
#include "math/curve.h"
#include "math/parallel.h"

namespace filprove::groth16 {

inline std::array<uint8_t, 4> encode_count(uint32_t count) {
  return std::bit_cast<std::array<uint8_t, 4>>(__builtin_bswap32(count));
}

inline uint32_t read_count(const InputFile& file, uint64_t offset) {
  std::array<uint8_t, 4> bytes{};
  file.read(offset, bytes);
  return __builtin_bswap32(std::bit_cast<uint32_t>(bytes));
}

[[noreturn]] inline void fail_off_curve(const InputFile& file, uint64_t offset) {
  fail_file(Fault::kKey, file.path().string(), " is corrupt: the point at byte ", offset,
            " is not on the curve");
}

template <class Group>
void read_points(const InputFile& file, uint64_t offset, std::span<Affine<Group>> out) {
  constexpr size_t kBytes = Affine<Group>::kBytes;
  for_pieces(out.size(), 2048, [&](size_t begin, size_t end) {
    std::vector<uint8_t> bytes((end - begin) * kBytes);
    file.read(offset + (begin * kBytes), bytes);
    for (size_t i = begin; i < end; ++i) {
      const auto encoded = std::span(bytes).subspan((i - begin) * kBytes).template first<kBytes>();
      const auto point = Affine<Group>::decode(encoded);
      if (!point) fail_off_curve(file, offset + (i * kBytes));
      out[i] = *point;
    }
  });
}

// Writes with all threads.
inline void write_bytes(const OutputFile& file, uint64_t offset, std::span<const uint8_t> bytes) {
  for_pieces(bytes.size(), size_t{2} << 20, [&](size_t begin, size_t end) {
    file.write(offset + begin, bytes.subspan(begin, end - begin));
  });
}

}  // namespace filprove::groth16
