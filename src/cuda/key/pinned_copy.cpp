#include "cuda/key/pinned_copy.h"

#include <algorithm>

#include "base/log.h"
#include "groth16/thread_limit.h"
#include "math/parallel.h"

namespace filprove::cuda {
namespace {

// H first, since every partition reads it; then the points that lie scattered over the file.
constexpr std::array<Array, kArrays> kByWorth = {kArrayH, kFieldsL, kFieldsA, kFieldsB,
                                                 kArrayL, kArrayA,  kArrayB};

// Pinning holds up the driver, and a budget is spent in whole segments, so they are kept small.
uint32_t segment_points(const PointSource& source) {
  return std::clamp(source.size() / 8, 1U, 1U << 20);
}

std::shared_ptr<const HostBuffer> read_pinned(const PointSource& source, uint32_t first,
                                              uint32_t count, int ordinal) {
  auto buffer = std::make_shared<HostBuffer>(source.bytes(count));
  for_pieces(source.bytes(count), size_t{2} << 20, [&](size_t begin, size_t end) {
    source.read(source.bytes(first) + begin, buffer->bytes().subspan(begin, end - begin));
  });
  select_device(ordinal);
  buffer->pin(ordinal);
  return buffer;
}

}  // namespace

std::shared_ptr<HostCopy> HostCopy::of(const std::shared_ptr<const groth16::ProvingKey>& key) {
  static std::mutex mutex;
  static std::map<const groth16::ProvingKey*, std::weak_ptr<HostCopy>> copies;
  const std::scoped_lock lock(mutex);
  std::erase_if(copies, [](const auto& entry) { return entry.second.expired(); });
  std::shared_ptr<HostCopy> copy = copies[key.get()].lock();
  if (!copy) copies[key.get()] = copy = std::make_shared<HostCopy>(key);
  return copy;
}

HostCopy::HostCopy(std::shared_ptr<const groth16::ProvingKey> key) : key_(std::move(key)) {
  for (size_t array = 0; array < kArrays; ++array) {
    const PointSource& source = sources_.emplace_back(*key_, static_cast<Array>(array));
    const uint32_t each = segment_points(source);
    for (uint32_t first = 0; first < source.size(); first += each) {
      slots_[array].push_back({{first, std::min(each, source.size() - first), nullptr}});
    }
  }
}

HostCopy::Segment HostCopy::segment_with(Array array, uint32_t point) const {
  const std::scoped_lock lock(mutex_);
  const Segment& segment = slots_[array][point / segment_points(sources_[array])];
  return segment;
}

void HostCopy::set_resident(const void* user, const Resident& resident) {
  const std::scoped_lock lock(mutex_);
  users_[user] = resident;
}

void HostCopy::leave(const void* user) {
  const std::scoped_lock lock(mutex_);
  users_.erase(user);
}

bool HostCopy::is_wanted(Array array, const Segment& segment) const {
  return std::ranges::any_of(
      users_, [&](const auto& user) { return user.second[array] < segment.first + segment.count; });
}

uint64_t HostCopy::bytes() const {
  const std::scoped_lock lock(mutex_);
  uint64_t total = 0;
  for (const Array array : kByWorth) {
    for (const Slot& slot : slots_[array]) total += slot.buffer ? slot.buffer->bytes().size() : 0;
  }
  return total;
}

uint64_t HostCopy::bytes_wanted() const {
  const std::scoped_lock lock(mutex_);
  uint64_t total = 0;
  for (const Array array : kByWorth) {
    for (const Slot& slot : slots_[array]) {
      if (is_wanted(array, slot)) total += sources_[array].bytes(slot.count);
    }
  }
  return total;
}

bool HostCopy::is_loading() const {
  const std::scoped_lock lock(mutex_);
  return loading_;
}

uint64_t HostCopy::keep(uint64_t budget, const Device& device) {
  // Freed after the lock is let go, since unpinning is slow.
  std::vector<std::shared_ptr<const HostBuffer>> dropped;
  const std::scoped_lock lock(mutex_);
  uint64_t total = 0;
  for (const Array array : kByWorth) {
    for (Slot& slot : slots_[array]) {
      const uint64_t size = sources_[array].bytes(slot.count);
      slot.chosen = is_wanted(array, slot) && size <= budget - total;
      if (slot.chosen) {
        total += size;
      } else if (slot.buffer) {
        dropped.push_back(std::move(slot.buffer));
      }
    }
  }
  if (!loading_ && next_missing().second != nullptr) {
    // The thread before it has said that it is done, and takes the lock no more.
    loader_ = std::jthread(
        [this, ordinal = device.ordinal(), tuning = device.tuning()](const std::stop_token& stop) {
          with_thread_limit(tuning, [&] { load(stop, ordinal); });
        });
    loading_ = true;
  }
  return total;
}

std::pair<Array, HostCopy::Slot*> HostCopy::next_missing() {
  for (const Array array : kByWorth) {
    for (Slot& slot : slots_[array]) {
      if (slot.chosen && !slot.buffer) return {array, &slot};
    }
  }
  return {kArrayH, nullptr};
}

void HostCopy::load(const std::stop_token& stop, int ordinal) {
  std::unique_lock lock(mutex_);
  try {
    while (!stop.stop_requested()) {
      const auto [array, slot] = next_missing();
      if (slot == nullptr) break;
      lock.unlock();
      auto buffer = read_pinned(sources_[array], slot->first, slot->count, ordinal);
      lock.lock();
      if (slot->chosen) slot->buffer = std::move(buffer);
    }
  } catch (const std::exception& error) {
    log_warn("part of a key could not be brought into host memory, so proofs read it from its file",
             {{"reason", error.what()}});
    lock.lock();
  }
  loading_ = false;
}

}  // namespace filprove::cuda
