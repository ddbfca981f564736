#include "cuda/key/loaded_key.h"

#include "cuda/key/background_copy.h"
#include "cuda/prove/step_schedule.h"
#include "groth16/thread_limit.h"

namespace filprove::cuda {
namespace {

uint64_t array_bytes(const r1cs::Circuit& circuit, Array array) {
  return groth16::point_bytes(query_of(array)) * array_size(circuit, array);
}

Placement placement_of(const Device& device, const r1cs::Circuit& circuit, bool derived) {
  const auto bytes = [&](Array array) { return array_bytes(circuit, array); };
  return {CircuitSize::of(circuit),
          derived ? G1Affine::kBytes * circuit.rows : bytes(kArrayH),
          bytes(kArrayL) + bytes(kArrayA) + bytes(kArrayB),
          bytes(kFieldsL) + bytes(kFieldsA) + bytes(kFieldsB),
          device.traits(),
          device.link_rate(),
          device.tuning(),
          derived};
}

// Within the device's limit, and for a derived key, which a host that seals soon has.
bool pairs_quotients(const Device& device, const r1cs::Circuit& circuit, uint64_t table_bytes) {
  return device.pairs_quotients(circuit, [&] {
    const uint64_t limit = device.info().limit_bytes;
    const uint64_t taken = device.overhead_bytes() + table_bytes;
    return should_pair(placement_of(device, circuit, /*derived=*/true),
                       limit - std::min(limit, taken));
  });
}

class CudaKey final : public groth16::LoadedKey {
 public:
  CudaKey(Device& device, std::shared_ptr<const groth16::ProvingKey> key)
      : device_(device),
        key_(std::move(key)),
        circuit_(*key_->circuit),
        sizes_(scratch_sizes(CircuitSize::of(circuit_))),
        table_bytes_(CircuitTables::bytes(circuit_)),
        // An urgent back end holds its keys whole, and has no part in what the others keep.
        host_(device.is_urgent() ? std::make_shared<HostCopy>(key_) : HostCopy::of(key_)),
        arrays_{Bases(*host_, kArrayH), Bases(*host_, kArrayL),  Bases(*host_, kArrayA),
                Bases(*host_, kArrayB), Bases(*host_, kFieldsL), Bases(*host_, kFieldsA),
                Bases(*host_, kFieldsB)} {
    device.require(least_device_bytes(circuit_, table_bytes_), "proving this circuit");
  }
  CudaKey(const CudaKey&) = delete;
  CudaKey& operator=(const CudaKey&) = delete;
  ~CudaKey() override {
    device_.claim_scratch(this, 0);
    host_->leave(this);
  }

  [[nodiscard]] groth16::Footprint footprint() const override {
    return {std::max(resident_bytes(), promised_bytes_.load()), host_->bytes()};
  }

  void fill_device(Work& work) override {
    with_thread_limit(device_.tuning(), [&] {
      background_.reset();
      promised_bytes_ = 0;
      Step step(device_, work);
      const MemoryPlan plan = divide_memory();
      auto* flag = enter(step).take<uint32_t>(1);
      uint64_t budget = plan.resident_bytes;
      for (Bases& array : arrays_) array.reserve(device_, budget);
      const auto advanced = [&] {
        work.progress("loading the key", resident_bytes(), plan.resident_bytes - budget);
        work.checkpoint();
      };
      HostCopy::Resident resident{};
      const bool defers = has_much_to_defer();
      for (Bases& array : arrays_) {
        const bool is_for_bits = array.array() >= kArrayL && array.array() <= kArrayB;
        if (!defers || !is_for_bits) array.fill(step, flag, advanced);
        resident[array.array()] = array.reserved();
      }
      host_->set_resident(this, resident);
      if (!defers) return;
      promised_bytes_ = plan.resident_bytes - budget;
      background_.emplace(device_, arrays_for_bits(), is_copying_);
    });
  }

  void cool() override {
    background_.reset();
    promised_bytes_ = 0;
    for (Bases& array : arrays_) array.release();
    tables_.reset();
    table_memory_ = {};
    planned_.reset();
    device_.claim_scratch(this, 0);
  }

  [[nodiscard]] uint64_t host_bytes_wanted() const override { return host_->bytes_wanted(); }
  uint64_t fill_host(uint64_t bytes, Work& /*work*/) override {
    return host_->keep(bytes, device_);
  }
  [[nodiscard]] bool is_loading() const override { return is_copying_ || host_->is_loading(); }

  groth16::Sums sums(const groth16::Order& order, Work& work) override {
    return with_thread_limit(device_.tuning(), [&] {
      Step step(device_, work, order.partition);
      Arena arena = enter(step);
      if (order.proof && arena.left() >= sizes_.ideal) {
        witnesses_.follow(*order.proof, arena);
      } else {
        witnesses_.forget();
      }
      if (order.bits && promised_bytes_ > 0) finish_loading(step, arena);
      return run_order(step, {circuit_, *tables_, arrays_}, key_->derived_version > 0, order,
                       witnesses_, step_plan(arena, order.second_quotient != nullptr), arena);
    });
  }

 private:
  struct Planned {
    [[nodiscard]] bool still_suits(uint64_t now_available, uint64_t now_claimed,
                                   const groth16::Tuning& now_tuning) const {
      const uint64_t change =
          std::max(available, now_available) - std::min(available, now_available);
      const bool was_forced = claimed >= plan.scratch_bytes;
      return now_tuning == tuning && change <= available / 16 &&
             (!was_forced || now_claimed >= claimed);
    }

    uint64_t available;
    uint64_t claimed;
    groth16::Tuning tuning;
    MemoryPlan plan;
  };
  struct PlannedStep {
    MemoryPlan memory;
    groth16::Tuning tuning;
    Traits traits;
    bool pairs;
    StepPlan plan;
  };

  // In a circuit of mostly bits, only the last steps of a proof read these.
  std::span<Bases> arrays_for_bits() { return std::span(arrays_).subspan(kArrayL, 3); }

  bool has_much_to_defer() {
    constexpr uint64_t kWorthAThread = 8;  // pieces
    uint64_t missing = 0;
    for (const Bases& array : arrays_for_bits()) {
      missing += array.source().bytes(array.reserved() - array.copied());
    }
    return groth16::is_mostly_bits(circuit_) &&
           missing > kWorthAThread * BackgroundCopy::piece_bytes(device_.tuning());
  }

  void finish_loading(Step& step, Arena arena) {
    const ScopedSpan span(step.work(), Phase::kKeyLoad);
    background_.reset();
    auto* flag = arena.take<uint32_t>(1);
    for (Bases& array : arrays_for_bits())
      array.fill(step, flag, [&] { step.work().checkpoint(); });
    promised_bytes_ = 0;
  }

  [[nodiscard]] uint64_t resident_bytes() const {
    uint64_t total = 0;
    for (const Bases& array : arrays_) total += array.source().bytes(array.resident());
    return total;
  }

  [[nodiscard]] Placement placement(bool pairs) const {
    Placement key = placement_of(device_, circuit_, key_->derived_version > 0);
    key.pairs = pairs;
    return key;
  }

  // Plans for all that is free or the key's own, frees what the plan has no place for, and sizes
  // the scratch area. A small change in what is free leaves the plan as it is.
  MemoryPlan divide_memory() {
    uint64_t available = device_.room() + Device::rounded(device_.scratch_bytes());
    for (const Bases& array : arrays_) available += Device::rounded(array.reserved_bytes());
    if (table_memory_.size() == 0) available -= std::min(available, Device::rounded(table_bytes_));
    const uint64_t claimed = device_.scratch_claimed_by_others(this);
    if (planned_ && planned_->still_suits(available, claimed, device_.tuning())) {
      return planned_->plan;
    }
    const bool pairs = pairs_quotients(device_, circuit_, table_bytes_);
    const MemoryPlan plan = plan_memory(placement(pairs), available, claimed);
    planned_ = {available, claimed, device_.tuning(), plan};
    // A proof without a pass over the bits is short, and must not keep H off the card for the
    // others.
    device_.claim_scratch(this,
                          groth16::is_mostly_bits(circuit_) ? plan.scratch_bytes : sizes_.least);

    uint64_t budget = plan.resident_bytes;
    for (Bases& array : arrays_) {
      if (array.reserved_bytes() > budget) array.release();
      budget -= std::min(budget, array.source().bytes(array.size()));
    }
    // More scratch than planned does no harm while the points have their room too.
    const uint64_t scratch = device_.scratch_bytes();
    if (scratch < plan.scratch_bytes ? device_.room() > 0
                                     : scratch + plan.resident_bytes > available) {
      device_.resize_scratch(plan.scratch_bytes);
    }
    return plan;
  }

  // Puts the tables in place, and returns the scratch area. When other keys have left no room for
  // the tables, they lie at its start, and last for as long as nothing else uses it.
  Arena enter(Step& step) {
    const uint64_t held = Device::rounded(device_.scratch_bytes());
    const uint64_t growth = std::max(Device::rounded(sizes_.least), held) - held;
    if (table_memory_.size() == 0 && device_.room() >= Device::rounded(table_bytes_) + growth) {
      table_memory_ = device_.try_allocate(table_bytes_);
      if (table_memory_.size() > 0) tables_.reset();
    }
    const uint64_t borrowed = table_memory_.size() > 0 ? 0 : table_bytes_;
    const uint64_t wanted = planned_ ? planned_->plan.scratch_bytes : sizes_.ideal;
    Arena scratch = device_.scratch(sizes_.least + borrowed, wanted + borrowed);
    if (std::exchange(scratch_turn_, device_.scratch_turn()) + 1 != device_.scratch_turn()) {
      witnesses_.forget();
      if (borrowed > 0) tables_.reset();
    }
    Arena place = borrowed > 0 ? scratch.split(borrowed) : table_memory_.arena();
    if (!tables_)
      tables_ = std::make_unique<CircuitTables>(circuit_, key_->derived_version, &step, place);
    return scratch;
  }

  const StepPlan& step_plan(const Arena& arena, bool pairs) {
    const MemoryPlan memory{arena.left(), footprint().device_bytes};
    if (!planned_step_ || planned_step_->memory != memory || planned_step_->pairs != pairs ||
        planned_step_->tuning != device_.tuning() || planned_step_->traits != device_.traits()) {
      planned_step_ = {memory, device_.tuning(), device_.traits(), pairs,
                       plan_step(placement(pairs), memory)};
    }
    return planned_step_->plan;
  }

  Device& device_;
  std::shared_ptr<const groth16::ProvingKey> key_;
  const r1cs::Circuit& circuit_;
  ScratchSizes sizes_;
  uint64_t table_bytes_;
  std::shared_ptr<HostCopy> host_;
  std::array<Bases, kArrays> arrays_;
  DeviceBuffer table_memory_;
  std::unique_ptr<CircuitTables> tables_;
  ResidentWitnesses witnesses_{circuit_};
  uint64_t scratch_turn_ = 0;  // of this key's last use
  std::optional<Planned> planned_;
  std::optional<PlannedStep> planned_step_;
  // While L, A and B are on their way: what will be resident once they are in.
  std::atomic<uint64_t> promised_bytes_ = 0;
  std::atomic<bool> is_copying_ = false;
  std::optional<BackgroundCopy> background_;  // last, so that it ends first
};

}  // namespace

uint64_t least_device_bytes(const r1cs::Circuit& circuit, uint64_t table_bytes) {
  return Device::rounded(table_bytes) +
         Device::rounded(scratch_sizes(CircuitSize::of(circuit)).least);
}

groth16::Needs needs_of(const Device& device, const r1cs::Circuit& circuit) {
  const ScratchSizes scratch = scratch_sizes(CircuitSize::of(circuit));
  const uint64_t tables = CircuitTables::bytes(circuit);
  uint64_t points = 0;
  for (size_t index = 0; index < kArrays; ++index) {
    points += Device::rounded(array_bytes(circuit, static_cast<Array>(index)));
  }
  const uint64_t ideal = Device::rounded(tables) + Device::rounded(scratch.ideal) + points;
  return {{least_device_bytes(circuit, tables), Device::kStagingBytes},
          {ideal, Device::kStagingBytes},
          pairs_quotients(device, circuit, tables)};
}

std::unique_ptr<groth16::LoadedKey> load_key(Device& device,
                                             std::shared_ptr<const groth16::ProvingKey> key) {
  return std::make_unique<CudaKey>(device, std::move(key));
}

}  // namespace filprove::cuda
