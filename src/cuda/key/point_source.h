// The arrays of points that a GPU reads from a key, as the key's files hold them.
#pragma once

#include <array>
#include <span>
#include <vector>

#include "groth16/proving_key.h"

namespace filprove::cuda {

// In the order in which they get device memory. The last three repeat the points of L, A and B
// that belong to field elements, so that their sums need not read all the rest. They are empty
// unless the circuit is mostly bits.
enum Array : uint8_t { kArrayH, kArrayL, kArrayA, kArrayB, kFieldsL, kFieldsA, kFieldsB };
inline constexpr size_t kArrays = 7;

constexpr groth16::Query query_of(Array array) {
  using enum groth16::Query;
  return std::array{kH, kL, kA, kB2, kL, kA, kB2}[array];
}
// The number of points in the array of a circuit's official key.
uint32_t array_size(const r1cs::Circuit& circuit, Array array);

class PointSource {
 public:
  // All of these points.
  PointSource(groth16::PointArray points, uint32_t point_bytes);
  PointSource(const groth16::ProvingKey& key, Array array);

  [[nodiscard]] uint32_t size() const { return extents_.back().first; }
  [[nodiscard]] uint32_t point_bytes() const { return point_bytes_; }
  [[nodiscard]] uint64_t bytes(uint64_t points) const { return points * point_bytes_; }
  // The number that a point has in its query; for size(), the query's size.
  [[nodiscard]] uint32_t number_in_query(uint32_t point) const;

  // From this byte of the array on. Safe from any thread.
  void read(uint64_t offset, std::span<uint8_t> out) const;
  // Throws kKey, naming the point's place in the file.
  [[noreturn]] void fail_off_curve(uint32_t point) const;

 private:
  // Points that follow each other in the file too.
  struct Extent {
    uint32_t first;
    uint32_t first_in_query;
  };

  [[nodiscard]] const Extent* extent_of(uint32_t point) const;

  groth16::PointArray points_;
  uint32_t point_bytes_;
  std::vector<Extent> extents_;  // and an empty one at the end
};

}  // namespace filprove::cuda
