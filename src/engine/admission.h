// A place in the queue, which a front end asks for before it reads a request.
#pragma once

#include <functional>
#include <memory>

#include "engine/outcome.h"

namespace filprove::engine {

class Job;  // NOLINT(*-forward-declaration-namespace): that of run/job.h, and not core::Job
class Runner;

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

// Which calls are let in. A drain goes through these in order.
enum class Intake : uint8_t {
  kAll,
  // New sealing that may wait does so. Refused at once, its caller would only try here again.
  kPostFirst,
  kPostOnly,
  kNone,
};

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
  friend class Engine;
  struct Place;
  std::shared_ptr<Place> place_;
};

}  // namespace filprove::engine
