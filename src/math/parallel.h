// Loops over index ranges on all threads.
#pragma once

#include <oneapi/tbb/blocked_range.h>
#include <oneapi/tbb/parallel_for.h>

#include <algorithm>
#include <cstddef>

namespace filprove {

// Calls body(begin, end) for consecutive pieces of [0, size), each `piece` long but the last.
template <class Body>
void for_pieces(size_t size, size_t piece, const Body& body) {
  if (size <= piece) {
    if (size > 0) body(size_t{0}, size);
    return;
  }
  tbb::parallel_for(size_t{0}, (size + piece - 1) / piece,
                    [&](size_t i) { body(i * piece, std::min(size, (i + 1) * piece)); });
}

// Calls body(i) for each i in [0, size).
template <class Body>
void for_indices(size_t size, size_t piece, const Body& body) {
  for_pieces(size, piece, [&](size_t begin, size_t end) {
    for (size_t i = begin; i < end; ++i) body(i);
  });
}

}  // namespace filprove
