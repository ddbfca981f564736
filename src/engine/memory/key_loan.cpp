#include "engine/memory/key_loan.h"

#include <map>

namespace filprove::engine {

std::shared_ptr<KeyLoan> KeyLoan::shared(MemoryBudget& budget, const void* key) {
  static std::mutex mutex;
  static std::map<const void*, std::weak_ptr<KeyLoan>> loans;
  const std::scoped_lock lock(mutex);
  std::erase_if(loans, [](const auto& entry) { return entry.second.expired(); });
  std::shared_ptr<KeyLoan> loan = loans[key].lock();
  if (!loan) loans[key] = loan = std::make_shared<KeyLoan>(budget);
  return loan;
}

uint64_t KeyLoan::bytes() const {
  const std::scoped_lock lock(mutex_);
  return bytes_;
}

bool KeyLoan::raise_to(uint64_t bytes) {
  // Under the lock, or a job that is short of memory could miss the loan and give up.
  const std::scoped_lock lock(mutex_);
  if (bytes > bytes_) bytes_ += budget_.lend(bytes - bytes_);
  return bytes_ >= bytes;
}

void KeyLoan::lower_to(uint64_t bytes) {
  const std::scoped_lock lock(mutex_);
  if (bytes >= bytes_) return;
  budget_.repay(bytes_ - bytes);
  bytes_ = bytes;
}

}  // namespace filprove::engine
