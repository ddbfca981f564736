// The open keys: one for each circuit, opened again when its files change.
#pragma once

#include <atomic>
#include <condition_variable>
#include <map>
#include <memory>
#include <mutex>
#include <tuple>

#include "engine/job.h"
#include "engine/key_files.h"

namespace filprove::engine {

struct OpenKey {
  // A retired key is not handed out again, and leaves memory when its last user has gone.
  [[nodiscard]] bool is_stale() const { return retired && users == 0; }
  [[nodiscard]] Clock::duration idle() const {
    return users > 0 ? Clock::duration() : Clock::now() - last_used.load();
  }

  filecoin::CircuitId id;
  groth16::ProvingKey key;
  std::atomic<uint32_t> users = 0;
  std::atomic<Clock::time_point> last_used = Clock::now();
  std::atomic<bool> retired = false;
};

// Counts as one user of a key until its last copy is gone.
using KeyLease = std::shared_ptr<const std::shared_ptr<OpenKey>>;

class KeyStore {
 public:
  KeyStore(const Settings& settings, const Catalog& catalog, bool has_gpu);

  // With its derived key if that is there and sound. Throws kKey. A slow key holds up only the jobs
  // that want it.
  KeyLease acquire(filecoin::CircuitId id, Job& job);
  // A plain key, straight from the file, that nobody else gets.
  [[nodiscard]] KeyLease acquire_private(filecoin::CircuitId id) const;

  // Retires the circuit's key, and returns it; null if none is open. Throws kResource if in use.
  std::shared_ptr<OpenKey> close(filecoin::CircuitId id);
  // These last until the file in question changes.
  void condemn(filecoin::CircuitId id, const std::string& reason);
  void distrust_derived(filecoin::CircuitId id);

  void use_derived(bool use);
  [[nodiscard]] std::shared_ptr<OpenKey> find(filecoin::CircuitId id) const;
  [[nodiscard]] KeyFiles files(filecoin::CircuitId id) const;

 private:
  // Inode, size and the time of the last write; all zero for no file.
  using Stamp = std::tuple<uint64_t, int64_t, int64_t, int64_t>;
  struct Stamps {
    bool operator==(const Stamps&) const = default;
    Stamp params, vk, derived;
  };
  struct Slot {
    std::shared_ptr<OpenKey> key;
    Stamps stamps;
    bool opening = false;
    bool told_of_no_derived = false;
    Stamp condemned;
    std::string condemnation;
    Stamp distrusted;
  };

  static Stamp stamp(const std::filesystem::path& path);
  [[nodiscard]] std::shared_ptr<OpenKey> open_plain(filecoin::CircuitId id) const;
  void add_derived(OpenKey& open, Job& job) const;
  void tell_of_no_derived(const OpenKey& open) const;

  const KeyFolder folder_;
  const Catalog& catalog_;
  const bool has_gpu_;
  mutable std::mutex mutex_;
  std::condition_variable_any opened_;
  bool use_derived_;
  std::map<filecoin::CircuitId, Slot> slots_;
};

}  // namespace filprove::engine
