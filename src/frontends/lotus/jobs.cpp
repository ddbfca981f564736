#include "frontends/lotus/jobs.h"

#include <algorithm>
#include <condition_variable>

#include "base/cause.h"

namespace filprove::frontends::lotus {
namespace {

constexpr const char* kStopped = "the miner hung up, or the daemon shut down";

struct Decision {
  std::mutex mutex;
  std::condition_variable_any changed;
  bool is_made = false;
  std::optional<Error> refusal;
};

}  // namespace

engine::Admission wait_for_room(engine::Engine& engine, filecoin::Kind kind, uint64_t bytes,
                                const std::string& id, const std::stop_token& stop) {
  engine::Admission admission = engine.admit({kind, bytes, id, engine::Wait::kUnlimited});
  const auto decision = std::make_shared<Decision>();
  admission.when_decided([decision](const std::optional<Error>& refusal) {
    const std::scoped_lock lock(decision->mutex);
    decision->is_made = true;
    decision->refusal = refusal;
    decision->changed.notify_one();
  });
  std::unique_lock lock(decision->mutex);
  const bool is_made = decision->changed.wait(lock, stop, [&] { return decision->is_made; });
  lock.unlock();
  if (!is_made) {
    admission.give_up(engine::Ending::kCancelled,
                      Error(Fault::kCancelled, Cause::kStopping, kStopped));
    fail(Fault::kCancelled, Cause::kStopping, kStopped);
  }
  if (decision->refusal) throw Error(*decision->refusal);
  return admission;
}

std::string prove(engine::Engine& engine, engine::Submission submission,
                  engine::Admission admission, const std::stop_token& stop) {
  const engine::Ticket ticket = engine.submit(std::move(submission), std::move(admission));
  const std::stop_callback cancels(stop, [&] { ticket.cancel(kStopped); });
  const engine::Outcome& outcome = ticket.wait();
  if (outcome.error) throw Error(*outcome.error);
  return outcome.proof;
}

bool has_key(const engine::Status& status, filecoin::Kind kind, uint64_t sector_bytes) {
  return std::ranges::any_of(status.keys, [&](const engine::KeyStatus& key) {
    return key.circuit.kind == kind && key.can_prove() &&
           (sector_bytes == 0 || key.circuit.sector_bytes == sector_bytes);
  });
}

}  // namespace filprove::frontends::lotus
