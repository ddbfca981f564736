// The points of one query, wherever they are: the first ones on the device, then some in pinned
// host memory, and the rest only in the key's file.
#pragma once

#include <atomic>
#include <functional>
#include <vector>

#include "cuda/plan/msm_plan.h"
#include "cuda/step.h"

namespace filprove::cuda {

// Consecutive points on the device, in Montgomery form.
struct Run {
  const std::byte* points = nullptr;
  uint32_t first = 0;
  uint32_t count = 0;
  bool streamed = false;
};

using RunVisitor = std::function<void(const Run&)>;

class Bases {
 public:
  Bases(groth16::PointArray source, uint32_t point_bytes);

  [[nodiscard]] uint32_t size() const { return source_.count; }
  [[nodiscard]] uint32_t point_bytes() const { return point_bytes_; }
  [[nodiscard]] uint32_t resident() const { return resident_; }
  [[nodiscard]] groth16::Footprint footprint() const { return {bytes(resident_), host_bytes_}; }

  // Sets aside device memory for as many points as the card and `budget` allow, and lowers
  // `budget`.
  void reserve(Device& device, uint64_t& budget);
  // Whether it held any device memory.
  bool release();
  [[nodiscard]] uint64_t reserved_bytes() const { return on_device_.size(); }

  // Fills what was reserved, and then keeps as much of the rest in host memory as `budget` allows,
  // which it lowers. `flag` is a word of device memory. Calls advanced() as it goes.
  void fill(Step& step, uint32_t* flag, const std::function<void()>& advanced);
  void keep_on_host(Step& step, uint64_t& budget, const std::function<void()>& advanced);

  // Visits the resident points, and then the others chunk by chunk, each copied while the one
  // before is worked on. `visit` puts its work on the step's stream.
  void for_runs(Step& step, const MsmPlan& plan, const MsmBuffers& buffers,
                const RunVisitor& visit) const;

  // Puts these points on the device, decoded and checked. Throws kKey for one off the curve.
  void read_checked(Step& step, uint32_t first, uint32_t count, std::byte* to,
                    uint32_t* flag) const;

 private:
  static constexpr uint32_t kSegmentPoints = 1 << 21;

  [[nodiscard]] uint64_t bytes(uint64_t points) const { return points * point_bytes_; }
  void copy(Step& step, Stream& on, uint32_t first, uint32_t count, std::byte* to) const;

  groth16::PointArray source_;
  uint32_t point_bytes_;
  DeviceBuffer on_device_;
  std::atomic<uint32_t> resident_ = 0;
  std::vector<std::unique_ptr<HostBuffer>> segments_;  // the file's bytes, or null
  std::atomic<uint64_t> host_bytes_ = 0;
};

}  // namespace filprove::cuda
