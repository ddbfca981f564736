// Admission: a queue slot and request memory are taken before a request is read, and held until its
// job ends. Those who find none wait their turn, which costs the daemon nothing while the request
// is still with its sender.
#pragma once

#include <array>
#include <functional>
#include <list>
#include <memory>
#include <mutex>

#include "engine/jobs/rank.h"
#include "engine/settings.h"
#include "engine/status.h"

namespace filprove::engine {

enum class Wait : uint8_t {
  kNever,      // refused at once if there is no room
  kLimited,    // within Settings::max_wait and max_waiting_calls
  kUnlimited,  // for a front end that bounds its callers itself
};

// What is known of a request before it is read.
struct Application {
  filecoin::Kind kind = filecoin::Kind::kPorep;
  uint64_t bytes = 0;
  std::string request_id;
  Wait wait = Wait::kNever;
  telemetry::Origin origin;
};

// Which jobs are let in. A drain goes through these in order.
enum class Intake : uint8_t {
  kAll,
  // Sealing that may wait does so. Refused at once, its caller would only try here again.
  kPostFirst,
  kPostOnly,
  kNone,
};

class Admissions;

// A place in the queue, or among those who wait for one. Dropping its last copy frees the
// place. It must not outlive its engine.
class Admission {
 public:
  // Is given nothing if the application is granted, and otherwise why it is refused.
  using Callback = std::function<void(const std::optional<Error>&)>;

  Admission() = default;
  explicit operator bool() const { return place_ != nullptr; }

  // Calls back once, from any thread with no lock held, or here and now. The callback must neither
  // block nor throw, and must own what it uses: it may still run just after this object has gone.
  void when_decided(Callback callback) const;
  // Frees the place, and records that the request came to nothing, unless it was refused before.
  void give_up(Ending ending, const Error& error);

 private:
  friend class Admissions;
  struct Place;
  std::shared_ptr<Place> place_;
};

class Admissions {
 public:
  // Hears of each application that does not become a job, with no lock held.
  using Report =
      std::function<void(const Application&, Clock::time_point since, Ending, const Error&)>;

  // `request_room` bounds the bytes of each claim's requests.
  Admissions(const Settings& settings, std::array<uint64_t, kClaims> request_room, Report report);

  Admission apply(Application application);
  // For a request that has been read. Keeps `earlier` if that was granted for this kind, and
  // otherwise applies without waiting. Throws the refusal.
  Admission confirm(Admission earlier, const Application& application);

  // It never goes back to an earlier stage.
  void restrict_to(Intake intake);
  // Refuses those who have waited for too long.
  void expire();
  // Fills in the requests' memory, the waiting calls and whether the daemon drains.
  void describe(Status& status) const;

 private:
  friend class Admission;
  struct Entry;
  using Entries = std::list<std::shared_ptr<Entry>>;
  struct Load {
    size_t jobs = 0;
    uint64_t bytes = 0;
  };

  void leave(const std::shared_ptr<Entry>& entry);
  // These need the lock.
  [[nodiscard]] std::optional<Error> objection(const Entry& entry, bool is_first) const;
  [[nodiscard]] std::optional<Error> refusal(const Entry& entry, const Error& objection,
                                             size_t ahead) const;
  void decide_and_unlock(std::unique_lock<std::mutex>& lock);

  const std::array<Load, kClaims> limits_;
  const Duration max_wait_;
  const size_t max_waiting_;
  const Report report_;

  mutable std::mutex mutex_;
  Intake intake_ = Intake::kAll;
  std::array<Load, kClaims> loads_;
  std::array<Entries, kClaims> waiting_;
};

}  // namespace filprove::engine
