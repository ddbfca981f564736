// A key whose files are open, and the count of those who use it.
#pragma once

#include <atomic>
#include <memory>

#include "filecoin/circuit_id.h"
#include "groth16/proving_key.h"
#include "keys/listing.h"

namespace filprove::keys {

struct OpenKey {
  // A retired key is not handed out again, and leaves memory when its last user has gone.
  [[nodiscard]] bool is_stale() const { return retired && users == 0; }
  [[nodiscard]] Clock::duration idle() const {
    return users > 0 ? Clock::duration() : Clock::now() - last_used.load();
  }

  filecoin::CircuitId id;
  groth16::ProvingKey key;    // with the derived key's H and L, if it has them
  groth16::ProvingKey plain;  // without
  // The files that were opened. Verdicts on this key are about them, whatever has their names now.
  FileId params_file;
  FileId derived_file;
  std::atomic<uint32_t> users = 0;
  std::atomic<Clock::time_point> last_used = Clock::now();
  std::atomic<bool> retired = false;
};

// Counts as one user of a key until its last copy is gone.
class KeyLease {
 public:
  KeyLease() = default;
  explicit KeyLease(std::shared_ptr<OpenKey> key) : use_(std::make_shared<Use>(std::move(key))) {}

  explicit operator bool() const { return use_ != nullptr; }
  OpenKey& operator*() const { return *use_->key; }
  OpenKey* operator->() const { return use_->key.get(); }
  // Keeps the key alive without counting as a user.
  [[nodiscard]] const std::shared_ptr<OpenKey>& shared() const { return use_->key; }
  void reset() { use_.reset(); }

 private:
  struct Use {
    explicit Use(std::shared_ptr<OpenKey> used) : key(std::move(used)) { ++key->users; }
    Use(const Use&) = delete;
    Use& operator=(const Use&) = delete;
    ~Use() {
      key->last_used = Clock::now();
      --key->users;
    }

    std::shared_ptr<OpenKey> key;
  };

  std::shared_ptr<const Use> use_;
};

// A second key over the same open files, which back ends load afresh and nobody else gets.
inline KeyLease private_copy(const OpenKey& of, bool derived) {
  KeyLease copy(std::make_shared<OpenKey>(of.id, derived ? of.key : of.plain, of.plain,
                                          of.params_file, of.derived_file));
  copy->retired = true;
  return copy;
}

}  // namespace filprove::keys
