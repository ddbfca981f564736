// What the miner knows as one worker, and how it comes to know it.
//
// A session's UUID is part of the URL that it registers. So the miner never gets one UUID from two
// registrations, which can crash it, and a daemon that has replaced this one can answer for the
// old session until its own is registered.
#pragma once

#include <atomic>
#include <string>
#include <vector>

#include "base/mutex.h"
#include "engine/status.h"
#include "frontends/address.h"
#include "frontends/lotus/miner.h"

namespace filprove::frontends::lotus {

// What this host could do for the miner at one moment.
struct Ability {
  engine::Status status;
  uint64_t sector_bytes = 0;  // the miner's; 0 until it has said
  bool is_draining = false;
};

// connect() is for one thread, and the other methods for any.
class Session {
 public:
  static constexpr const char* kUuidParameter = "session";

  // The tasks must share a path.
  explicit Session(std::vector<Task> tasks) : tasks_(std::move(tasks)) {}

  [[nodiscard]] std::string_view path() const { return tasks_.front().path; }
  [[nodiscard]] const std::vector<Task>& tasks() const { return tasks_; }
  [[nodiscard]] bool is_post() const { return filecoin::names_of(tasks_.front().kind).is_post; }

  // The results of the methods of these names. The heartbeat is Session, for the UUID in the
  // call's URL. It throws while nothing can be offered: the miner then sends nothing here, and
  // proves PoSt by itself.
  std::string heartbeat(const Ability& ability, const std::string& uuid);
  [[nodiscard]] std::string process_session() const;
  [[nodiscard]] std::string task_types(const Ability& ability) const;
  [[nodiscard]] std::string info(const Ability& ability, uint32_t max_concurrent) const;
  [[nodiscard]] bool is_enabled(const Ability& ability) const;
  void set_enabled(bool is_enabled) { is_enabled_ = is_enabled; }

  void note_call();
  // Whether the miner may not yet have heard that this session takes no more work.
  [[nodiscard]] bool may_get_work() const;

  // Registers at `address`, unless the miner that has `miner_session` is in touch with it. A first
  // registration waits while there is an `obstacle`.
  void connect(MinerClient& client, const std::string& miner_session, const Address& address,
               const Ability& ability, const std::string& obstacle);
  [[nodiscard]] engine::LinkStatus status() const;

 private:
  [[nodiscard]] std::string name() const;
  void require_key(const Ability& ability) const;
  [[nodiscard]] bool is_registered() const REQUIRES(mutex_);
  void register_at(MinerClient& client, const Address& address);

  const std::vector<Task> tasks_;
  std::atomic<bool> is_enabled_ = true;
  mutable Mutex mutex_;
  std::string uuid_ GUARDED_BY(mutex_) = new_uuid();
  std::string known_to_ GUARDED_BY(mutex_);  // the miner's session when it took the UUID
  bool has_registered_ GUARDED_BY(mutex_) = false;
  std::string problem_ GUARDED_BY(mutex_) = "it has not registered with the miner yet";
  std::optional<Clock::time_point> last_call_ GUARDED_BY(mutex_);
  std::optional<Clock::time_point> last_heartbeat_ GUARDED_BY(mutex_);
  std::optional<Clock::time_point> refusing_since_ GUARDED_BY(mutex_);
};

}  // namespace filprove::frontends::lotus
