#include "frontends/cuzk/uploads.h"

#include <utility>

namespace filprove::frontends {

void Upload::follow(Callbacks callbacks) {
  std::unique_lock lock(mutex_);
  callbacks_ = std::move(callbacks);
  tell(std::move(lock));
}

void Upload::begin(Preview preview) {
  std::unique_lock lock(mutex_);
  preview_ = std::move(preview);
  tell(std::move(lock));
}

void Upload::stall() {
  std::unique_lock lock(mutex_);
  stalled_ = true;
  tell(std::move(lock));
}

void Upload::tell(std::unique_lock<std::mutex> lock) {
  Callbacks due;
  if (preview_) due.begun = std::exchange(callbacks_.begun, nullptr);
  if (stalled_) due.stalled = std::exchange(callbacks_.stalled, nullptr);
  lock.unlock();
  if (due.begun) due.begun(*preview_);
  if (due.stalled) due.stalled();
}

std::pair<uint64_t, std::shared_ptr<Upload>> Uploads::open(std::string peer) {
  const std::scoped_lock lock(mutex_);
  return *open_.emplace(++opened_, std::make_shared<Upload>(std::move(peer))).first;
}

void Uploads::close(uint64_t number) {
  const std::scoped_lock lock(mutex_);
  open_.erase(number);
}

std::shared_ptr<Upload> Uploads::find(uint64_t number) const {
  const std::scoped_lock lock(mutex_);
  const auto found = open_.find(number);
  return found == open_.end() ? nullptr : found->second;
}

}  // namespace filprove::frontends
