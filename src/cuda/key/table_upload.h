#pragma once

#include <vector>

#include "cuda/device/step.h"

namespace filprove::cuda {

// Places arrays in device memory. With an arena that only counts, `step` may be null.
class TableUpload {
 public:
  TableUpload(Step* step, Arena& arena) : step_(step), arena_(arena) {}

  template <class T>
  const T* copy(const std::vector<T>& values) {
    return step_ != nullptr ? step_->upload(arena_, values) : arena_.take<T>(values.size());
  }
  // fill(vector) is called only if the values are needed.
  template <class T, class Fill>
  const T* make(size_t count, const Fill& fill) {
    if (step_ == nullptr) return arena_.take<T>(count);
    std::vector<T> values(count);
    fill(values);
    return copy(values);
  }

 private:
  Step* step_;
  Arena& arena_;
};

}  // namespace filprove::cuda
