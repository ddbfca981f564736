// The points of one array of a key, wherever they are: the first ones on the device, then some in
// pinned host memory, and the rest only in the key's file.
#pragma once

#include <atomic>
#include <functional>

#include "cuda/device/step.h"
#include "cuda/kernels/views.h"
#include "cuda/key/pinned_copy.h"

namespace filprove::cuda {

// Copies points from their file, as it holds them.
void upload_points(Step& step, Stream& on, const PointSource& source, uint32_t first,
                   uint32_t count, std::byte* to);
// Decodes such points in place. Throws kKey for one off the curve. `flag` is a word of device
// memory.
void decode_checked(Step& step, const PointSource& source, uint32_t first, uint32_t count,
                    std::byte* points, uint32_t* flag);

class Bases {
 public:
  Bases(const HostCopy& host, Array array)
      : host_(host), array_(array), source_(host.source(array)) {}

  [[nodiscard]] Array array() const { return array_; }
  [[nodiscard]] const PointSource& source() const { return source_; }
  [[nodiscard]] uint32_t size() const { return source_.size(); }
  [[nodiscard]] uint32_t resident() const { return resident_; }
  [[nodiscard]] uint64_t reserved_bytes() const { return on_device_.size(); }
  [[nodiscard]] uint32_t reserved() const { return on_device_.size() / source_.point_bytes(); }
  // The points on the device, with those that are still as the file holds them.
  [[nodiscard]] uint32_t copied() const { return copied_; }
  // Of resident points.
  [[nodiscard]] Run run(uint32_t first, uint32_t count) const {
    return {on_device_.data() + source_.bytes(first), first, count};
  }

  // Sets aside device memory for as many points as the card and `budget` allow, and lowers
  // `budget`.
  void reserve(Device& device, uint64_t& budget);
  void release();
  // Fills what was reserved. `flag` is a word of device memory. Calls advanced() as it goes.
  void fill(Step& step, uint32_t* flag, const std::function<void()>& advanced);
  // Starts to copy the points that follow the copied ones. They count as copied at once, so the
  // stream must finish before fill().
  void append_copy(Stream& on, std::span<const uint8_t> points);

  // Whether copy() would return at once, having nothing to read from the file.
  [[nodiscard]] bool is_pinned(uint32_t first, uint32_t count) const;
  // Copies points to the device, as the file holds them.
  void copy(Step& step, Stream& on, uint32_t first, uint32_t count, std::byte* to) const;

 private:
  const HostCopy& host_;
  Array array_;
  const PointSource& source_;
  DeviceBuffer on_device_;
  std::atomic<uint32_t> resident_ = 0;
  uint32_t copied_ = 0;
};

}  // namespace filprove::cuda
