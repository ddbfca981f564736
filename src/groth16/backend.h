// What the protocol asks of a processor.
//
// A back end and the keys that it loaded serve one call at a time, from any thread; only info(),
// is_measured(), footprint() and is_loading() may be called at any moment. Several back ends may
// share one GPU. Errors carry kDevice (the device is lost), kResource (a limit is too small) or
// kKey. After any other error, such as one thrown by Work::checkpoint, the back end and its keys
// are as good as before.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/work.h"
#include "groth16/proving_key.h"
#include "groth16/tuning.h"
#include "r1cs/witness.h"

namespace filprove {
class TreeHasher;
}

namespace filprove::groth16 {

struct Footprint {
  uint64_t device_bytes = 0;
  uint64_t host_bytes = 0;
};

// What proving a circuit takes of one back end. Witnesses are not counted.
struct Needs {
  Footprint least;               // with all of the key streamed from its file
  Footprint ideal;               // with nothing streamed; device_bytes may exceed the limit
  bool pairs_quotients = false;  // so much of H streams that two should share each reading of it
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
  std::string tuning;        // what was measured, as "NAME=VALUE ..."; empty for nothing
};

// The sums of one witness's aux variables over the queries of the same names.
struct WitnessSums {
  WitnessSums& operator+=(const WitnessSums& other) {
    l += other.l;
    a += other.a;
    b += other.b;
    return *this;
  }

  G1 l;
  G1 a;
  G2 b;
};

// Whether so few variables are field elements that the bits of all witnesses are worth a pass of
// their own. If not, a bit is a scalar like any other.
inline bool is_mostly_bits(const r1cs::Circuit& circuit) {
  return circuit.is_field.count() <= circuit.aux / 8;
}

// The sums that one step asks for.
struct Order {
  static constexpr size_t kMaxScalars = 16;  // witnesses, without `bits`
  static constexpr size_t kMaxBits = 48;     // witnesses, with `bits`
  struct Variables {
    uint32_t begin = 0;
    uint32_t end = 0;
  };
  // Returns once the aux variables below this number have their values; for all of them, the
  // inputs too. It may throw what Work::checkpoint does.
  using Await = std::function<void(uint32_t)>;
  struct Proof {
    uint64_t serial = 0;  // no other proof of the process has it
    std::span<const r1cs::Witness> witnesses;
  };

  // If set, its quotient polynomial is summed over H.
  const r1cs::Witness* quotient = nullptr;
  int partition = kAllPartitions;  // for spans
  // These are summed over L, A and B. In a circuit of mostly bits, a sum takes the bits among the
  // variables in `bits`, or else the field elements. In any other it takes the variables in
  // `piece`, or else all.
  std::vector<const r1cs::Witness*> witnesses;
  std::optional<Variables> bits;
  Await await;  // set if a witness is still being filled
  std::optional<Variables> piece;
  // Beside `quotient`, that of the next partition.
  const r1cs::Witness* second_quotient = nullptr;
  // If set, all of its witnesses are filled, and its other steps will come to this back end too.
  std::optional<Proof> proof;
};

struct Sums {
  G1 quotient;
  std::vector<WitnessSums> witnesses;
  G1 second_quotient;
};

// A proving key that is ready on a back end. It must not outlive the back end. Whatever part of it
// is neither on the device nor in host memory streams from its file, so it can always prove.
//
// All GPU back ends that load one ProvingKey object share one copy of it in host memory, and each
// reports the whole of that copy.
class LoadedKey {
 public:
  LoadedKey() = default;
  LoadedKey(const LoadedKey&) = delete;
  LoadedKey& operator=(const LoadedKey&) = delete;
  virtual ~LoadedKey() = default;

  // The memory that the key's points hold now.
  [[nodiscard]] virtual Footprint footprint() const = 0;

  // Brings in as much of the key as the tuning and the free device memory allow. Quick when there
  // is nothing to move. If stopped, the next call goes on from there. Records no span. A GPU
  // back end may bring in L, A and B in the background, for as long as is_loading(). They count in
  // footprint() at once, and sums() waits for them where it must.
  virtual void fill_device(Work& work) = 0;
  // Gives back all of the key's device memory.
  virtual void cool() = 0;

  // The host memory that would hold whatever the devices do not.
  [[nodiscard]] virtual uint64_t host_bytes_wanted() const = 0;
  // Holds as much of that as fits in `bytes`, and returns the amount. It lets go of the excess at
  // once. A GPU back end brings in the rest in the background, for as long as is_loading().
  virtual uint64_t fill_host(uint64_t bytes, Work& work) = 0;
  [[nodiscard]] virtual bool is_loading() const { return false; }

  // Fills both memories, and waits for the end.
  void warm(uint64_t host_bytes, Work& work);

  // Throws kResource if the device has no room, since it never takes memory from another key.
  virtual Sums sums(const Order& order, Work& work) = 0;
};

// Multiplies one point by many scalars, for development keys.
class Multiplier {
 public:
  Multiplier() = default;
  Multiplier(const Multiplier&) = delete;
  Multiplier& operator=(const Multiplier&) = delete;
  virtual ~Multiplier() = default;

  static constexpr size_t kMaxScalars = size_t{1} << 20;
  // The products as key files hold them. The bytes stay valid until the next call but one.
  virtual std::span<const uint8_t> multiply(std::span<const Fr> scalars) = 0;
};

// One alternative that a back end timed on its device.
struct Measurement {
  std::string trial;     // such as "msm"
  std::string settings;  // "NAME=VALUE ..."
  double seconds = 0;
  bool is_chosen = false;
};

struct PointProgram;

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

  // False while measure() has something to find out about the device.
  [[nodiscard]] virtual bool is_measured() const { return true; }
  // Times the alternatives in the scratch area, within a minute. The quickest then stand in for
  // the tuning's kAuto, and are stored. If stopped, the next call goes on from there. Throws
  // kDevice if a result is wrong.
  virtual std::vector<Measurement> measure(Work& /*work*/) { return {}; }

  // A key with nothing brought in yet. Throws kResource, with the amount needed, if the limit is
  // too small for the circuit. All keys share one scratch area.
  virtual std::unique_ptr<LoadedKey> load(std::shared_ptr<const ProvingKey> key) = 0;
  // Gives back the scratch area until it is next needed. With `keep_bytes`, which counts as
  // Needs::least does, it keeps or takes that much instead, as far as the device has room.
  virtual void release_scratch(uint64_t keep_bytes) = 0;

  virtual std::unique_ptr<Multiplier> multiplier(const G1& base) = 0;
  virtual std::unique_ptr<Multiplier> multiplier(const G2& base) = 0;
  // One piece of deriving a key. The points are as key files hold them. Throws kKey if an input is
  // not on the curve.
  virtual void run(const PointProgram& program, std::span<const uint8_t> inputs,
                   std::span<uint8_t> outputs, Work& work) = 0;

  // For a sector's trees: see math/tree_hasher.h. It lives as long as the back end.
  virtual TreeHasher& tree_hasher() { fail(Fault::kUsage, info().name, " builds no trees"); }
};

}  // namespace filprove::groth16
