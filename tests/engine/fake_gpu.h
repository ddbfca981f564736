// A CPU back end that poses as a GPU, with gates and faults that a test controls.
#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <thread>

#include "base/cause.h"
#include "cpu/backend.h"

namespace filprove::toy {

// A place where work waits while a test keeps it shut.
class Gate {
 public:
  void shut() { is_shut_ = true; }
  void open() { is_shut_ = false; }
  // Lets one through a shut gate.
  void admit_one() { ++passes_; }
  [[nodiscard]] int waiting() const { return waiting_; }

  void pass(Work& work) {
    ++waiting_;
    const std::shared_ptr<void> leaves(nullptr, [&](void*) { --waiting_; });
    while (is_shut_) {
      int passes = passes_;
      if (passes > 0 && passes_.compare_exchange_strong(passes, passes - 1)) return;
      if (!silent) work.checkpoint();
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
  }

  std::atomic<bool> silent = false;  // as a device that hangs

 private:
  std::atomic<bool> is_shut_ = false;
  std::atomic<int> passes_ = 0;
  std::atomic<int> waiting_ = 0;
};

// The test's side of one fake back end.
struct Controls {
  Gate step_gate;
  Gate warm_gate;
  Gate program_gate;
  Gate measure_gate;
  std::atomic<uint64_t> limit_bytes = uint64_t{1} << 30;
  std::atomic<uint64_t> scratch_bytes = 0;  // that any circuit needs
  std::atomic<bool> holds_points = false;   // if not, each step reads the key's file
  std::atomic<bool> warming_fails = false;
  std::atomic<bool> crashes = false;
  std::atomic<bool> is_full = false;  // another program has the card's memory
  std::atomic<bool> lacks_a_plan = false;
  std::atomic<bool> is_measured = true;
  std::atomic<int> wrong_sums = 0;  // how many of the next quotients are wrong
  std::atomic<bool> wrong_if_derived = false;

  std::atomic<int> steps = 0;
  std::atomic<int> programs = 0;  // that ran to their end
  std::atomic<int> loads = 0;
  std::atomic<uint64_t> key_bytes = 0;  // on the device
  std::atomic<bool> has_scratch = false;
  std::atomic<uint64_t> reserved_bytes = 0;   // as release_scratch was last told
  std::atomic<bool> gave_up_scratch = false;  // all of it, at any time
  std::atomic<int64_t> window_h = 0;
};

class FakeKey : public groth16::LoadedKey {
 public:
  FakeKey(Controls& controls, const groth16::ProvingKey& key, std::unique_ptr<LoadedKey> real)
      : controls_(controls), key_(key), real_(std::move(real)) {}
  ~FakeKey() override { controls_.key_bytes -= on_device_; }

  [[nodiscard]] groth16::Footprint footprint() const override { return {on_device_, on_host_}; }

  void fill_device(Work& work) override {
    if (controls_.warming_fails) fail(Fault::kMachine, "pinning failed");
    if (controls_.holds_points) real_->warm(UINT64_MAX, work);
    const uint64_t others = controls_.key_bytes - on_device_;
    const uint64_t fits =
        std::min(key_.bytes(), controls_.limit_bytes - controls_.scratch_bytes - others);
    if (fits > on_device_) controls_.warm_gate.pass(work);
    controls_.key_bytes = others + fits;
    on_device_ = fits;
    left_over_ = key_.bytes() - fits;
  }

  [[nodiscard]] uint64_t host_bytes_wanted() const override { return left_over_; }
  uint64_t fill_host(uint64_t bytes, Work& /*work*/) override {
    return on_host_ = std::min(bytes, left_over_);
  }

  void cool() override { controls_.key_bytes -= on_device_.exchange(0); }

  groth16::Sums sums(const groth16::Order& order, Work& work) override {
    begin_step(work);
    groth16::Sums sums = real_->sums(order, work);
    if (order.quotient == nullptr) return sums;
    if (controls_.wrong_sums-- > 0 || (controls_.wrong_if_derived && key_.is_derived())) {
      sums.quotient += G1::generator();
    }
    return sums;
  }

 private:
  void begin_step(Work& work) {
    {
      const ScopedSpan span(work, Phase::kUpload);
      controls_.step_gate.pass(work);
    }
    if (controls_.is_full) fail(Fault::kResource, Cause::kCardTaken, "no room");
    if (controls_.lacks_a_plan) fail(Fault::kResource, "no plan fits");
    if (controls_.crashes) fail(Fault::kDevice, "an illegal address");
    if (controls_.key_bytes > 0 &&
        controls_.key_bytes + controls_.scratch_bytes > controls_.limit_bytes) {
      fail(Fault::kResource, Cause::kCardFull, "no room beside the keys");
    }
    controls_.has_scratch = true;
    ++controls_.steps;
  }

  Controls& controls_;
  const groth16::ProvingKey& key_;  // the real key keeps it alive
  std::unique_ptr<LoadedKey> real_;
  std::atomic<uint64_t> on_device_ = 0;
  std::atomic<uint64_t> on_host_ = 0;
  uint64_t left_over_ = 0;
};

class FakeGpu : public groth16::Backend {
 public:
  FakeGpu(int ordinal, Controls& controls) : ordinal_(ordinal), controls_(controls) {}

  [[nodiscard]] groth16::DeviceInfo info() const override {
    return {.is_gpu = true,
            .ordinal = ordinal_,
            .name = "Fake GPU",
            .total_bytes = uint64_t{4} << 30,
            .limit_bytes = controls_.limit_bytes,
            .used_bytes = controls_.key_bytes};
  }
  [[nodiscard]] groth16::Needs needs(const r1cs::Circuit& circuit) const override {
    uint64_t points = 0;
    for (const groth16::Query query : groth16::kProvingQueries) {
      points += query_size(circuit, query) * point_bytes(query);
    }
    return {{controls_.scratch_bytes}, {controls_.scratch_bytes + points}};
  }
  void tune(const groth16::Tuning& tuning) override { controls_.window_h = tuning.window_h; }
  [[nodiscard]] bool is_measured() const override { return controls_.is_measured; }
  std::vector<groth16::Measurement> measure(Work& work) override {
    controls_.measure_gate.pass(work);
    controls_.is_measured = true;
    return {};
  }
  std::unique_ptr<groth16::LoadedKey> load(
      std::shared_ptr<const groth16::ProvingKey> key) override {
    ++controls_.loads;
    return std::make_unique<FakeKey>(controls_, *key, cpu_->load(key));
  }
  void release_scratch(uint64_t keep_bytes) override {
    controls_.has_scratch = keep_bytes > 0;
    controls_.reserved_bytes = keep_bytes;
    if (keep_bytes == 0) controls_.gave_up_scratch = true;
  }

  std::unique_ptr<groth16::Multiplier> multiplier(const G1& base) override {
    return cpu_->multiplier(base);
  }
  std::unique_ptr<groth16::Multiplier> multiplier(const G2& base) override {
    return cpu_->multiplier(base);
  }
  void run(const groth16::PointProgram& program, std::span<const uint8_t> inputs,
           std::span<uint8_t> outputs, Work& work) override {
    controls_.program_gate.pass(work);
    if (controls_.crashes) fail(Fault::kDevice, "an illegal address");
    cpu_->run(program, inputs, outputs, work);
    ++controls_.programs;
  }

 private:
  int ordinal_;
  Controls& controls_;
  std::unique_ptr<groth16::Backend> cpu_ = cpu::open_backend();
};

}  // namespace filprove::toy
