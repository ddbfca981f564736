#include "cuda/device.h"

#include <algorithm>
#include <map>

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
      copies_(options.urgent),
      total_bytes_(device_memory().total_bytes) {
  ask_free_bytes();
}

groth16::DeviceInfo Device::info() const {
  return {true,
          options_.ordinal,
          name_,
          total_bytes_,
          free_bytes_,
          options_.limit_bytes,
          used_bytes_ + overhead_bytes(),
          peak_bytes_};
}

std::timed_mutex& Device::right_of_way() const {
  static std::mutex mutex;
  static std::map<int, std::timed_mutex> by_card;
  const std::scoped_lock lock(mutex);
  return by_card[options_.ordinal];
}

uint64_t Device::rounded(uint64_t bytes) { return (bytes + kGranule - 1) / kGranule * kGranule; }

// The context and kernels, and a stack for each thread that a multiprocessor can hold.
uint64_t Device::overhead_bytes() const {
  return options_.urgent ? 0 : (192 * kMiB) + (4 * kMiB * traits_.multiprocessors);
}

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

void Device::make_room(uint64_t bytes) {
  for (Tenant* tenant : tenants_) {
    while (room() < bytes && tenant->shed(tenant != tenants_.back())) {
    }
  }
}

DeviceBuffer Device::allocate(uint64_t bytes) {
  make_room(bytes);
  if (room() < bytes) release_scratch();
  DeviceBuffer buffer = try_allocate(bytes);
  if (buffer.size() != bytes) {
    fail(Fault::kResource, "GPU ", options_.ordinal, " has no room for ", rounded(bytes) / kMiB,
         " MiB: ", free_bytes_ / kMiB, " MiB are free on the card, and we hold ",
         info().used_bytes / kMiB, " MiB of our limit of ", options_.limit_bytes / kMiB, " MiB");
  }
  return buffer;
}

Arena Device::scratch(uint64_t least, uint64_t ideal) {
  if (scratch_.size() < ideal) {
    make_room(ideal - scratch_.size());
    // A small gain is not worth a new allocation.
    if (scratch_.size() < least || room() > scratch_.size() / 8) {
      release_scratch();
      scratch_ = allocate(std::clamp(room(), least, ideal));
    }
  }
  return scratch_.arena();
}

void Device::release_scratch() { scratch_ = {}; }

void Device::touch(Tenant& tenant) {
  leave(tenant);
  tenants_.push_back(&tenant);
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

void Device::tune(const groth16::Tuning& tuning) {
  if (tuning.pinned_staging != tuning_.pinned_staging) slots_ = {};
  tuning_ = tuning;
}

}  // namespace filprove::cuda
