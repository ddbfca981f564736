// Times the alternatives among a card's kernels.
#pragma once

#include <map>
#include <vector>

#include "cuda/device/device.h"

namespace filprove::cuda {

class Trials {
 public:
  // The MSMs have at most 2^log_size points, and the NTTs four times as many values.
  explicit Trials(Device& device, unsigned log_size = 25) : device_(device), log_size_(log_size) {}

  // As Backend::measure, but it stores nothing. The device adopts the choices at the end.
  std::vector<groth16::Measurement> run(Work& work);

 private:
  struct Timing {
    double seconds;
    double estimate;
  };

  Choices choose(Work& work, std::vector<groth16::Measurement>& report);

  Device& device_;
  unsigned log_size_;
  // Of a run that was stopped, by trial and value. They compare only at the same size.
  std::map<std::pair<size_t, int64_t>, Timing> timings_;
  unsigned timed_log_size_ = 0;
};

}  // namespace filprove::cuda
