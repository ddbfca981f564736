// How long computations report their phases and progress, and learn that they should stop.
#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <string_view>

namespace filprove {

enum class Phase : uint8_t {
  kQueue,
  kParse,
  kKeyLoad,
  kWitness,
  kUpload,
  kEvaluate,
  kNtt,
  kMsmH,
  kMsmBits,
  kMsmG1,
  kMsmG2,
  kAssemble,
  kVerify,
  // Building a sector's trees also has these.
  kRead,
  kTreeC,
  kTreeD,
  kTreeR,
  kWrite,
};

inline constexpr std::array<std::string_view, 18> kPhaseNames = {
    "queue",  "parse",  "key_load", "witness", "upload", "evaluate", "ntt",    "msm_h",  "msm_bits",
    "msm_g1", "msm_g2", "assemble", "verify",  "read",   "tree_c",   "tree_d", "tree_r", "write"};
// The first so many are those of a proof.
inline constexpr size_t kProofPhases = 13;

constexpr std::string_view phase_name(Phase phase) {
  return kPhaseNames[static_cast<size_t>(phase)];
}

using Clock = std::chrono::steady_clock;

inline constexpr int kAllPartitions = -1;

// One finished stretch of one phase. A phase may have several spans in a partition.
struct Span {
  Phase phase{};
  int partition = kAllPartitions;
  Clock::time_point start;
  Clock::duration duration{};
  uint64_t bytes = 0;  // read from a request or a key, or copied to a device
};

// The context of a long computation. Every method may be called from several threads at once.
// The base class ignores reports and never stops the work.
class Work {
 public:
  Work() = default;
  Work(const Work&) = delete;
  Work& operator=(const Work&) = delete;
  virtual ~Work() = default;

  // Called when a span ends. Must neither block nor throw.
  virtual void record(const Span& /*span*/) {}
  // Called whenever the work has advanced, on a GPU about every 50 ms. Throws to stop it.
  virtual void checkpoint() {}
  // For work that a person waits on, such as making or loading a key.
  virtual void progress(std::string_view /*task*/, uint64_t /*done*/, uint64_t /*total*/) {}
};

// An NVTX range, named after the phase, for NVIDIA's profilers.
class ProfilerRange {
 public:
  explicit ProfilerRange(Phase phase);
  ProfilerRange(const ProfilerRange&) = delete;
  ProfilerRange& operator=(const ProfilerRange&) = delete;
  ~ProfilerRange();

 private:
  uint64_t id_;
};

// Records its own lifetime as a span, also when an exception ends it.
class ScopedSpan {
 public:
  ScopedSpan(Work& work, Phase phase, int partition = kAllPartitions, uint64_t bytes = 0)
      : work_(work), range_(phase), span_{phase, partition, Clock::now(), {}, bytes} {}
  ScopedSpan(const ScopedSpan&) = delete;
  ScopedSpan& operator=(const ScopedSpan&) = delete;
  ~ScopedSpan() {
    span_.duration = Clock::now() - span_.start;
    work_.record(span_);
  }

  void add_bytes(uint64_t bytes) { span_.bytes += bytes; }

 private:
  Work& work_;
  ProfilerRange range_;
  Span span_;
};

}  // namespace filprove
