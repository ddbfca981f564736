// What the protocol asks of a processor.
//
// A back end and the keys that it loaded serve one call at a time, from any thread; only info()
// and footprint() may be called at any moment. Several back ends may share one GPU. Errors carry
// kDevice (the device is lost), kResource (a limit is too small) or kKey. After any other error,
// such as one thrown by Work::checkpoint, the back end and its keys are as good as before.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/work.h"
#include "groth16/proving_key.h"
#include "groth16/tuning.h"
#include "r1cs/witness.h"

namespace filprove::groth16 {

struct Footprint {
  uint64_t device_bytes = 0;
  uint64_t host_bytes = 0;
};

// What proving a circuit takes of one back end. Witnesses are not counted.
struct Needs {
  Footprint least;  // with all of the key streamed from its file
  Footprint ideal;  // with nothing streamed; device_bytes may exceed the limit
};

struct DeviceInfo {
  bool is_gpu = false;
  int ordinal = 0;
  std::string name;
  // Of device memory, so all zero for a CPU.
  uint64_t total_bytes = 0;
  uint64_t free_bytes = 0;   // on the whole device, as the driver last told
  uint64_t limit_bytes = 0;  // what this back end may take
  uint64_t used_bytes = 0;   // what it holds, for scratch and keys
  uint64_t peak_bytes = 0;   // the most that the driver showed in use, by any process
};

// The sums of one witness's aux variables over the queries of the same names.
struct WitnessSums {
  G1 l;
  G1 a;
  G1 b1;
  G2 b2;
};

// A proving key that is ready on a back end. It must not outlive the back end. Whatever part of it
// is neither on the device nor in host memory streams from its file, so it can always prove.
class LoadedKey {
 public:
  LoadedKey() = default;
  LoadedKey(const LoadedKey&) = delete;
  LoadedKey& operator=(const LoadedKey&) = delete;
  virtual ~LoadedKey() = default;

  // The memory that the key's points hold now.
  [[nodiscard]] virtual Footprint footprint() const = 0;

  // Brings in as much of the key as fits in the free device memory and then in `host_bytes`, and
  // lets go of what exceeds that or the tuning. Quick when there is nothing to move. If stopped, it
  // keeps what it has brought in and the next call goes on from there. Records no span.
  virtual void warm(uint64_t host_bytes, Work& work) = 0;
  // Gives back all of the key's device memory.
  virtual void cool() = 0;

  // One pass over L, A and B for at most kMostPerPass witnesses.
  virtual std::vector<WitnessSums> witness_sums(std::span<const r1cs::Witness* const> witnesses,
                                                Work& work) = 0;
  // The quotient polynomial's sum over H.
  virtual G1 quotient_sum(const r1cs::Witness& witness, int partition, Work& work) = 0;

  static constexpr size_t kMostPerPass = 16;
};

// Multiplies one point by many scalars, for development keys.
class Multiplier {
 public:
  Multiplier() = default;
  Multiplier(const Multiplier&) = delete;
  Multiplier& operator=(const Multiplier&) = delete;
  virtual ~Multiplier() = default;

  static constexpr size_t kMostScalars = size_t{1} << 20;
  // The products as key files hold them. The bytes stay valid until the next call but one.
  virtual std::span<const uint8_t> multiply(std::span<const Fr> scalars) = 0;
};

// Holds a derived key's points, as key files do, while it is made.
class PointSink {
 public:
  PointSink() = default;
  PointSink(const PointSink&) = delete;
  PointSink& operator=(const PointSink&) = delete;
  virtual ~PointSink() = default;

  // From the point numbered `first` on.
  virtual void write(uint64_t first, std::span<const uint8_t> points) = 0;
  // To read back what was written.
  [[nodiscard]] virtual PointArray written(uint64_t first, uint32_t count) const = 0;
};

class Backend {
 public:
  Backend() = default;
  Backend(const Backend&) = delete;
  Backend& operator=(const Backend&) = delete;
  virtual ~Backend() = default;

  [[nodiscard]] virtual DeviceInfo info() const = 0;
  [[nodiscard]] virtual Needs needs(const r1cs::Circuit& circuit) const = 0;
  // Holds from the next call on; residency follows at the next warm().
  virtual void tune(const Tuning& tuning) = 0;

  // A key with nothing brought in yet. Throws kResource, with the amount needed, if the limit is
  // too small for the circuit. All keys share one scratch area, and other keys lose device memory
  // when it must grow.
  virtual std::unique_ptr<LoadedKey> load(std::shared_ptr<const ProvingKey> key) = 0;
  // Gives back the scratch area until it is next needed.
  virtual void release_scratch() = 0;

  virtual std::unique_ptr<Multiplier> multiplier(const G1& base) = 0;
  virtual std::unique_ptr<Multiplier> multiplier(const G2& base) = 0;
  // The points of the derived key: H, then L for aux variables, then L for inputs.
  virtual void derive(const ProvingKey& plain, PointSink& sink, Work& work) = 0;
};

}  // namespace filprove::groth16
