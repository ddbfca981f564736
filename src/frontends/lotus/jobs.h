// The engine, for calls that live on a strand and must never hear "busy".
#pragma once

#include "engine/engine.h"
#include "frontends/lotus/strand.h"

namespace filprove::frontends::lotus {

// One call's place in the queue, and then its job. Callbacks run on the strand, never within the
// method that was given them, and not after this has gone or been abandoned.
class QueuedJob {
 public:
  QueuedJob(engine::Engine& engine, const Strand& strand, engine::Application application)
      : engine_(engine), post_(strand.poster()), application_(std::move(application)) {}

  [[nodiscard]] const std::string& id() const { return application_.request_id; }
  [[nodiscard]] bool has_applied() const { return static_cast<bool>(admission_); }
  [[nodiscard]] bool is_admitted() const { return is_admitted_; }

  // Waits for room without a limit. `then` is given the engine's refusal, or nothing.
  void apply(std::function<void(const std::optional<Error>&)> then);
  // Once admitted. Throws what Engine::submit does.
  void submit(filecoin::Request request, std::function<void(const engine::Outcome&)> then);
  // Null unless a job was submitted and has ended.
  [[nodiscard]] const engine::Outcome* outcome() const;
  // Frees the place or cancels the job. The history gets `why`.
  void abandon(const Error& why);

 private:
  // Wraps a task so that it does nothing once this has moved on.
  [[nodiscard]] std::function<void(Strand::Task)> while_current();

  engine::Engine& engine_;
  const std::function<void(Strand::Task)> post_;
  engine::Application application_;
  std::shared_ptr<bool> current_;
  engine::Admission admission_;
  bool is_admitted_ = false;
  std::optional<engine::Ticket> ticket_;
  engine::Subscription subscription_;
};

// A `sector_bytes` of 0 stands for any size.
bool has_key(const engine::Status& status, filecoin::Kind kind, uint64_t sector_bytes);

}  // namespace filprove::frontends::lotus
