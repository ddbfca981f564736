// Deriving a key is a list of passes over arrays of points that lie in files. A pass is cut into
// pieces, each of which reads some runs of points, puts them through a program and writes the
// result. No pass overwrites what it reads, so a piece can always be done again.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "groth16/point_program.h"
#include "groth16/proving_key.h"

namespace filprove::groth16::derivation {

// Consecutive points in the .params file or in the unfinished derived key.
struct Run {
  [[nodiscard]] uint64_t bytes() const { return count * G1Affine::kBytes; }
  [[nodiscard]] Run part(uint64_t first, uint64_t length) const {
    return {in_params, offset + (first * G1Affine::kBytes), length};
  }

  bool in_params = false;
  uint64_t offset = 0;
  uint64_t count = 0;
};

struct Piece {
  std::vector<Run> reads;
  std::vector<uint32_t> cleared;  // inputs that count as the identity, whatever was read
  PointProgram program;
};

class Pass {
 public:
  explicit Pass(const Run& result) : result_(result) {}
  Pass(const Pass&) = delete;
  Pass& operator=(const Pass&) = delete;
  virtual ~Pass() = default;

  // Passes whose results start at the same place overwrite each other.
  [[nodiscard]] const Run& result() const { return result_; }
  [[nodiscard]] virtual uint32_t pieces() const = 0;
  [[nodiscard]] virtual Piece piece(uint32_t index) const = 0;
  // Where that piece's outputs go.
  [[nodiscard]] virtual std::vector<Run> writes(uint32_t index) const = 0;
  // The time of a piece, roughly, in units of one level of a transform.
  [[nodiscard]] virtual uint32_t cost() const = 0;

 private:
  Run result_;
};

}  // namespace filprove::groth16::derivation
