#include "frontends/lotus/jobs.h"

#include <algorithm>

namespace filprove::frontends::lotus {

std::function<void(Strand::Task)> QueuedJob::while_current() {
  current_ = std::make_shared<bool>();
  return [post = post_, current = std::weak_ptr(current_)](Strand::Task task) {
    post([current, task = std::move(task)] {
      if (!current.expired()) task();
    });
  };
}

void QueuedJob::apply(std::function<void(const std::optional<Error>&)> then) {
  subscription_.reset();
  ticket_.reset();
  application_.wait = engine::Wait::kUnlimited;
  admission_ = engine_.admit(application_);
  admission_.when_decided(
      [this, post = while_current(), then = std::move(then)](const std::optional<Error>& refusal) {
        post([this, then, refusal] {
          is_admitted_ = !refusal;
          if (refusal) admission_ = {};
          then(refusal);
        });
      });
}

void QueuedJob::submit(filecoin::Request request,
                       std::function<void(const engine::Outcome&)> then) {
  is_admitted_ = false;
  ticket_ = engine_.submit(
      {.request = std::move(request), .request_id = id(), .origin = application_.origin},
      std::exchange(admission_, {}));
  subscription_ = ticket_->when_ended(
      [post = while_current(), then = std::move(then)](const engine::Outcome& outcome) {
        post([then, outcome] { then(outcome); });
      });
}

const engine::Outcome* QueuedJob::outcome() const {
  return ticket_ ? ticket_->wait_for({}) : nullptr;
}

void QueuedJob::abandon(const Error& why) {
  current_.reset();
  is_admitted_ = false;
  if (ticket_) ticket_->cancel(why.what());
  std::exchange(admission_, {})
      .give_up(
          why.fault() == Fault::kCancelled ? engine::Ending::kCancelled : engine::Ending::kFailed,
          why);
}

bool has_key(const engine::Status& status, filecoin::Kind kind, uint64_t sector_bytes) {
  return std::ranges::any_of(status.keys, [&](const engine::KeyStatus& key) {
    return key.circuit.kind == kind && key.can_prove() &&
           (sector_bytes == 0 || key.circuit.sector_bytes == sector_bytes);
  });
}

}  // namespace filprove::frontends::lotus
