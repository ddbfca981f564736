// A linear map over points of G1, as a list of steps on one array. Deriving a key is a series of
// such programs, so a back end needs to know nothing of transforms or circuits.
//
// Points are named by their index in the array. Within a step no task reads or writes a point that
// another task writes, so tasks may run in any order.
#pragma once

#include <cstdint>
#include <variant>
#include <vector>

#include "math/fr.h"

namespace filprove::groth16 {

// Cuts `count` points from `first` on into blocks of 2 * half. In each, the points u and v that lie
// `half` apart become u + v and u - v.
struct Butterflies {
  uint32_t first = 0;
  uint32_t count = 0;
  uint32_t half = 0;
};

// Multiplies `width` points from each of `firsts` on by `root`, a square root of -1. On this curve
// that takes a third of the work of another scalar.
struct QuarterTurns {
  std::vector<uint32_t> firsts;
  uint32_t width = 1;
  Fr root;
};

// points[to + i] = scalar * points[from + i], for i below `width`.
struct Products {
  struct alignas(16) Task {
    Fr scalar;
    uint32_t from = 0;
    uint32_t to = 0;
  };

  std::vector<Task> tasks;
  uint32_t width = 1;
};

// points[to + i] = 2^(i + 1) * points[from], for i below `count`.
struct Doublings {
  struct Task {
    uint32_t from = 0;
    uint32_t to = 0;
    uint32_t count = 0;
  };

  std::vector<Task> tasks;
};

// points[to] = the sum of the points that `count` entries of `terms` name, from `first` on.
struct Additions {
  static constexpr uint32_t kMinus = 0x80000000;  // a flag on a term

  struct Task {
    uint32_t to = 0;
    uint32_t first = 0;
    uint32_t count = 0;
  };

  std::vector<Task> tasks;
  std::vector<uint32_t> terms;
};

struct PointProgram {
  using Step = std::variant<Butterflies, QuarterTurns, Products, Doublings, Additions>;

  uint32_t size = 0;    // of the array
  uint32_t inputs = 0;  // they fill its start
  uint32_t first_output = 0;
  uint32_t outputs = 0;
  std::vector<Step> steps;
};

}  // namespace filprove::groth16
