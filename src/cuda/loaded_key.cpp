#include "cuda/loaded_key.h"

#include "cuda/msm.h"
#include "cuda/plan/circuit_plan.h"
#include "cuda/quotient.h"
#include "cuda/witness_pass.h"
#include "groth16/thread_limit.h"

namespace filprove::cuda {
namespace {

using groth16::Query;
using groth16::Tuning;

class CudaKey final : public groth16::LoadedKey, public Tenant {
 public:
  CudaKey(Device& device, std::shared_ptr<const groth16::ProvingKey> key)
      : device_(device),
        key_(std::move(key)),
        circuit_(*key_->circuit),
        queries_{bases(groth16::kH), bases(groth16::kL), bases(groth16::kA), bases(groth16::kB1),
                 bases(groth16::kB2)} {}
  CudaKey(const CudaKey&) = delete;
  CudaKey& operator=(const CudaKey&) = delete;
  ~CudaKey() override { device_.leave(*this); }

  [[nodiscard]] groth16::Footprint footprint() const override {
    groth16::Footprint total;
    for (const Bases& query : queries_) {
      total.device_bytes += query.footprint().device_bytes;
      total.host_bytes += query.footprint().host_bytes;
    }
    return total;
  }

  // H comes first in both memories: every partition reads it, and a proof reads the rest once.
  void warm(uint64_t host_bytes, Work& work) override {
    in_step(work, kAllPartitions, [&](Step& step, Arena arena) {
      const int64_t percent = device_.tuning().resident_percent;
      uint64_t budget = key_->bytes() * (percent == Tuning::kAuto ? 100 : percent) / 100;
      uint64_t reserved = 0;
      for (Bases& query : queries_) {
        query.reserve(device_, budget);
        reserved += query.reserved_bytes();
      }
      const uint64_t total = reserved + std::min(host_bytes, key_->bytes() - reserved);
      const auto advanced = [&] {
        const groth16::Footprint held = footprint();
        work.progress("loading the key", std::min(held.device_bytes + held.host_bytes, total),
                      total);
        work.checkpoint();
      };
      auto* flag = arena.take<uint32_t>(1);
      for (Bases& query : queries_) query.fill(step, flag, advanced);
      for (Bases& query : queries_) query.keep_on_host(step, host_bytes, advanced);
    });
  }

  void cool() override {
    while (shed(true)) {
    }
  }

  bool shed(bool all) override {
    for (size_t i = queries_.size(); i-- > 0;) {
      if (queries_[i].release()) return true;
    }
    if (!all || !tables_) return false;
    tables_.reset();
    table_memory_ = {};
    return true;
  }

  std::vector<groth16::WitnessSums> witness_sums(std::span<const r1cs::Witness* const> witnesses,
                                                 Work& work) override {
    return in_step(work, kAllPartitions, [&](Step& step, Arena arena) {
      return sum_witnesses(step, circuit_, *tables_, queries_, witnesses, arena);
    });
  }

  G1 quotient_sum(const r1cs::Witness& witness, int partition, Work& work) override {
    return in_step(work, partition, [&](Step& step, Arena arena) {
      const Bases& h = queries_[groth16::kH];
      QuotientForm form = QuotientForm::kCoefficients;
      if (key_->is_derived())
        form = h.resident() == h.size() ? QuotientForm::kSparseValues : QuotientForm::kValues;
      const ScalarsView scalars = enqueue_quotient(step, circuit_, *tables_, witness, form, arena);
      return sum_over<Group1>(step, Phase::kMsmH, h, scalars, device_.tuning().window_h, arena);
    });
  }

 private:
  [[nodiscard]] Bases bases(Query query) const {
    return {key_->queries[query], static_cast<uint32_t>(groth16::point_bytes(query))};
  }

  // Runs body(step, arena) with the tables and the scratch area in place.
  template <class Body>
  std::invoke_result_t<Body, Step&, Arena> in_step(Work& work, int partition, const Body& body) {
    return with_thread_limit(device_.tuning(), [&] {
      device_.touch(*this);
      Step step(device_, work, partition);
      if (!tables_) {
        table_memory_ = {};
        table_memory_ = device_.allocate(CircuitTables::bytes(circuit_));
        Arena arena = table_memory_.arena();
        tables_ = std::make_unique<CircuitTables>(circuit_, &step, arena);
      }
      const ScratchSizes sizes = scratch_sizes(CircuitSize::of(circuit_));
      return body(step, device_.scratch(sizes.least, sizes.ideal));
    });
  }

  Device& device_;
  std::shared_ptr<const groth16::ProvingKey> key_;
  const r1cs::Circuit& circuit_;
  std::array<Bases, 5> queries_;
  DeviceBuffer table_memory_;
  std::unique_ptr<CircuitTables> tables_;
};

}  // namespace

groth16::Needs needs_of(const r1cs::Circuit& circuit) {
  const ScratchSizes scratch = scratch_sizes(CircuitSize::of(circuit));
  const uint64_t tables = Device::rounded(CircuitTables::bytes(circuit));
  uint64_t points = 0;
  for (const Query query : groth16::kQueries) {
    points += Device::rounded(groth16::point_bytes(query) * groth16::query_size(circuit, query));
  }
  return {{tables + Device::rounded(scratch.least), Device::kStagingBytes},
          {tables + Device::rounded(scratch.ideal) + points, Device::kStagingBytes}};
}

std::unique_ptr<groth16::LoadedKey> load_key(Device& device,
                                             std::shared_ptr<const groth16::ProvingKey> key) {
  device.require(needs_of(*key->circuit).least.device_bytes, "proving this circuit");
  return std::make_unique<CudaKey>(device, std::move(key));
}

}  // namespace filprove::cuda
