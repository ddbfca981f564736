// What the host's copy of a key has borrowed from the memory budget. It is repaid when its last
// holder lets go.
#pragma once

#include <memory>
#include <mutex>

#include "engine/memory/memory_budget.h"

namespace filprove::engine {

class KeyLoan {
 public:
  // For a copy that several cards share: the same loan for the same key, while anyone holds it.
  static std::shared_ptr<KeyLoan> shared(MemoryBudget& budget, const void* key);
  explicit KeyLoan(MemoryBudget& budget) : budget_(budget) {}
  KeyLoan(const KeyLoan&) = delete;
  KeyLoan& operator=(const KeyLoan&) = delete;
  ~KeyLoan() { budget_.repay(bytes_); }

  [[nodiscard]] uint64_t bytes() const;
  // To be held from raising the loan until the copy has its new size and the loan is lowered to it.
  [[nodiscard]] std::unique_lock<std::mutex> begin_change() { return std::unique_lock(changing_); }
  // As far as the budget allows. Returns whether it got all.
  bool raise_to(uint64_t bytes);
  void lower_to(uint64_t bytes);

 private:
  MemoryBudget& budget_;
  std::mutex changing_;
  mutable std::mutex mutex_;
  uint64_t bytes_ = 0;
};

}  // namespace filprove::engine
