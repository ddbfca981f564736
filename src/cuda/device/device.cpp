#include "cuda/device/device.h"

#include <algorithm>
#include <map>

#include "base/cause.h"
#include "cuda/device/profiles.h"
#include "cuda/kernels/buckets.h"
#include "math/parallel.h"

namespace filprove::cuda {
namespace {

constexpr uint64_t kMiB = 1 << 20;
// The driver hands out memory in pieces of this size.
constexpr uint64_t kGranule = 2 * kMiB;
// Left free on the card, for kernels that the driver has yet to load.
constexpr uint64_t kCardMargin = 128 * kMiB;

uint64_t less(uint64_t a, uint64_t b) { return a - std::min(a, b); }

std::string select_card(int ordinal) {
  const Survey found = survey();
  if (found.cards.empty()) fail(Fault::kDevice, found.problem);
  const auto card = std::ranges::find(found.cards, ordinal, &Card::ordinal);
  if (card == found.cards.end()) {
    fail(Fault::kDevice, "there is no GPU ", ordinal, ": the host has ", found.cards.size());
  }
  if (!card->problem.empty()) fail(Fault::kDevice, card->problem);
  select_device(ordinal);
  return card->name;
}

}  // namespace

DeviceBuffer& DeviceBuffer::operator=(DeviceBuffer&& other) noexcept {
  std::swap(device_, other.device_);
  std::swap(data_, other.data_);
  std::swap(size_, other.size_);
  return *this;
}

DeviceBuffer::~DeviceBuffer() {
  if (data_ == nullptr) return;
  device_free(device_->options_.ordinal, data_);
  device_->used_bytes_ -= Device::rounded(size_);
  device_->free_bytes_ += Device::rounded(size_);
}

Device::Device(const Options& options)
    : options_(options),
      name_(select_card(options.ordinal)),
      traits_(device_traits()),
      compute_(options.urgent),
      second_(options.urgent),
      copies_(options.urgent),
      total_bytes_(device_memory().total_bytes) {
  traits_.affine_blocks = affine_blocks_that_fit();
  ask_free_bytes();
  if (!options.urgent) measure_link();
  if (const CardProfile* profile = active_profile()) {
    link_rate_ = std::min(link_rate_, profile->link_rate);
  }
}

void Device::measure_link() {
  const DeviceBuffer to = try_allocate(8 * kMiB);
  if (to.size() == 0) return;
  HostBuffer from(to.size());
  std::ranges::fill(from.bytes(), 0);
  from.pin(options_.ordinal);
  // An idle link runs at a low rate and takes a moment to wake, so the best of several counts.
  constexpr int kCopies = 6;
  std::chrono::duration<double> best = std::chrono::seconds(1);
  for (int i = 0; i < kCopies; ++i) {
    const Event start = copies_.mark();
    copies_.copy(to.data(), from.bytes().data(), to.size());
    const Event end = copies_.mark();
    end.wait();
    best = std::min<std::chrono::duration<double>>(best, end.since(start));
  }
  link_rate_ = static_cast<double>(to.size()) / std::max(best.count(), 1e-6);
}

groth16::DeviceInfo Device::info() const {
  return {true,
          options_.ordinal,
          name_,
          total_bytes_,
          free_bytes_,
          options_.limit_bytes,
          used_bytes_ + overhead_bytes(),
          peak_bytes_,
          choices_text(choices())};
}

std::timed_mutex& Device::right_of_way() const {
  static std::mutex mutex;
  static std::map<int, std::timed_mutex> by_card;
  const std::scoped_lock lock(mutex);
  return by_card[options_.ordinal];
}

uint64_t Device::rounded(uint64_t bytes) { return (bytes + kGranule - 1) / kGranule * kGranule; }

// The context and kernels, and a stack for each thread that a multiprocessor can hold.
uint64_t Device::driver_bytes(const Traits& traits) {
  constexpr uint64_t kStackBytes = 2048;
  return (192 * kMiB) + (kStackBytes * traits.multiprocessors * traits.threads_per_multiprocessor);
}

uint64_t Device::overhead_bytes() const { return options_.urgent ? 0 : driver_bytes(traits_); }

void Device::require(uint64_t bytes, std::string_view purpose) const {
  const uint64_t needed = rounded(bytes) + overhead_bytes();
  if (needed <= options_.limit_bytes) return;
  fail(Fault::kResource, purpose, " needs ", needed / kMiB,
       " MiB of GPU memory, and the limit leaves ", options_.limit_bytes / kMiB, " MiB for it");
}

uint64_t Device::ask_free_bytes() {
  select();
  const uint64_t free = device_memory().free_bytes;
  free_bytes_ = free;
  peak_bytes_ = std::max(peak_bytes_.load(), total_bytes_ - free);
  return free;
}

uint64_t Device::room() {
  const uint64_t allowed = less(options_.limit_bytes, used_bytes_ + overhead_bytes());
  return std::min(allowed, less(ask_free_bytes(), kCardMargin)) / kGranule * kGranule;
}

DeviceBuffer Device::try_allocate(uint64_t bytes) {
  DeviceBuffer buffer;
  if (bytes == 0 || bytes > room()) return buffer;
  buffer.data_ = static_cast<std::byte*>(device_allocate(bytes));
  if (buffer.data_ == nullptr) return buffer;
  buffer.device_ = this;
  buffer.size_ = bytes;
  used_bytes_ += rounded(bytes);
  ask_free_bytes();
  return buffer;
}

void Device::fail_for_room(uint64_t bytes) const {
  const bool is_within_limit =
      used_bytes_ + overhead_bytes() + rounded(bytes) <= options_.limit_bytes;
  fail(Fault::kResource, is_within_limit ? Cause::kCardTaken : Cause::kCardFull, "GPU ",
       options_.ordinal, " has no room for ", rounded(bytes) / kMiB, " MiB: ", free_bytes_ / kMiB,
       " MiB are free on the card, and we hold ", info().used_bytes / kMiB, " MiB of our limit of ",
       options_.limit_bytes / kMiB, " MiB");
}

DeviceBuffer Device::allocate(uint64_t bytes) {
  if (room() < bytes) resize_scratch(0);
  DeviceBuffer buffer = try_allocate(bytes);
  if (buffer.size() != bytes) fail_for_room(bytes);
  return buffer;
}

Arena Device::scratch(uint64_t least, uint64_t ideal) {
  const uint64_t held = scratch_.size();
  if (held < std::max(least, ideal)) {
    const uint64_t possible = rounded(held) + room();
    if (possible < least) fail_for_room(least);
    // A small gain is not worth a new allocation.
    if (held < least || std::min(possible, ideal) > held + (held / 16)) {
      resize_scratch(std::max(least, ideal));
      // The driver may refuse a large piece although it reports that much as free.
      if (scratch_.size() < least) resize_scratch(least);
      if (scratch_.size() < least) fail_for_room(least);
    }
  }
  ++scratch_turn_;
  return scratch_.arena();
}

void Device::resize_scratch(uint64_t bytes) {
  if (bytes == scratch_.size()) return;
  ++scratch_turn_;
  scratch_ = {};
  if (bytes > 0) scratch_ = try_allocate(std::min(bytes, room()));
}

void Device::claim_scratch(const void* key, uint64_t bytes) {
  if (bytes == 0) {
    scratch_claims_.erase(key);
  } else {
    scratch_claims_[key] = bytes;
  }
}

uint64_t Device::scratch_claimed_by_others(const void* key) const {
  uint64_t most = 0;
  for (const auto& [other, bytes] : scratch_claims_) {
    if (other != key) most = std::max(most, bytes);
  }
  return std::min(most, scratch_.size());
}

Device::Slot& Device::next_slot() {
  Slot& slot = slots_[slot_turn_++ % slots_.size()];
  if (slot.copied) slot.copied->wait();
  if (!slot.buffer) {
    slot.buffer = std::make_unique<HostBuffer>(kSlotBytes);
    if (tuning_.pinned_staging != 0) slot.buffer->pin(options_.ordinal);
  }
  return slot;
}

void Device::hold_at_least(std::unique_ptr<HostBuffer>& area, uint64_t bytes) const {
  if (bytes == 0 || (area && area->bytes().size() < bytes)) area.reset();
  if (bytes == 0 || area) return;
  // The next witness may need a little more.
  area = std::make_unique<HostBuffer>(rounded(bytes + std::min(bytes, 32 * kMiB)));
  const std::span<uint8_t> pages = area->bytes();
  for_pieces(pages.size(), kGranule, [&](size_t begin, size_t end) {
    std::ranges::fill(pages.subspan(begin, end - begin), 0);
  });
  area->pin(options_.ordinal);
}

uint8_t* Device::waiting_area(uint64_t bytes) {
  hold_at_least(waiting_, bytes);
  return waiting_ ? waiting_->bytes().data() : nullptr;
}

void* Device::spill_area(uint64_t bytes) {
  hold_at_least(spill_, bytes);
  if (!spill_) return nullptr;
  if (!spill_->is_pinned()) {
    spill_.reset();
    fail(Fault::kResource, "cannot pin the ", rounded(bytes) / kMiB,
         " MiB of host memory that this circuit needs beside so little GPU memory");
  }
  return device_address(spill_->bytes().data());
}

void Device::tune(const groth16::Tuning& tuning) {
  if (tuning.pinned_staging != tuning_.pinned_staging) slots_ = {};
  tuning_ = asked_ = tuning;
  for (const groth16::Setting& setting : groth16::settings()) {
    int64_t& value = tuning_.*setting.member;
    const int64_t measured = choice(std::string(setting.name), value);
    if (value == groth16::Tuning::kAuto && measured >= setting.lowest &&
        measured <= setting.highest) {
      value = measured;
    }
  }
  const Lock lock(choices_mutex_);
  pairs_.clear();
}

void Device::adopt(const Choices& choices) {
  {
    const Lock lock(choices_mutex_);
    choices_ = choices;
  }
  traits_.affine_cost = static_cast<double>(choice(kAffineCost, 100)) / 100;
  traits_.xyzz_cost = static_cast<double>(choice(kXyzzCost, 100)) / 100;
  tune(asked_);
}

Choices Device::choices() const {
  const Lock lock(choices_mutex_);
  return choices_;
}

bool Device::pairs_quotients(const r1cs::Circuit& circuit,
                             const std::function<bool()>& plan) const {
  const std::pair<uint64_t, uint64_t> size(circuit.rows, circuit.aux);
  if (const Lock lock(choices_mutex_); pairs_.contains(size)) return pairs_.at(size);
  const bool pairs = plan();
  const Lock lock(choices_mutex_);
  return pairs_[size] = pairs;
}

int64_t Device::choice(const std::string& name, int64_t otherwise) const {
  const Lock lock(choices_mutex_);
  const auto found = choices_.find(name);
  return found == choices_.end() ? otherwise : found->second;
}

}  // namespace filprove::cuda
