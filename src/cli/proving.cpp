// The commands that take a job: prove, verify and check.
#include <nlohmann/json.hpp>

#include "base/bytes.h"
#include "base/file.h"
#include "cli/commands.h"
#include "cli/job.h"
#include "cli/phases.h"
#include "cli/setup.h"
#include "engine/engine.h"
#include "engine/key_files.h"
#include "engine/trace.h"

namespace filprove::cli {
namespace {

class TimedWork : public ConsoleWork {
 public:
  explicit TimedWork(const std::string& limit)
      : deadline_(limit.empty() ? Clock::time_point::max() : Clock::now() + parse_duration(limit)) {
  }

  void checkpoint() override {
    if (Clock::now() > deadline_) fail(Fault::kCancelled, "no proof came within --timeout");
    show_activity("proving");
  }

 private:
  Clock::time_point deadline_;
};

engine::Outcome prove_here(const Options& options, engine::Submission submission) {
  const server::Config config = configuration(options);
  engine::Engine engine(config.engine, engine::open_devices(config.devices));
  return engine.submit(std::move(submission)).wait();
}

}  // namespace

int run_prove(const Options& options) {
  TimedWork work(options.timeout);
  engine::Submission submission = read_job(options.job);
  require_writable(options.out);
  if (!options.trace.empty()) require_writable(options.trace);
  if (!options.request_id.empty()) submission.request_id = options.request_id;
  submission.observer = &work;

  const engine::Outcome outcome = options.server.empty()
                                      ? prove_here(options, std::move(submission))
                                      : prove_remotely(*connect(options), std::move(submission));
  if (!outcome.error) write_file(options.out, outcome.proof);
  if (!options.trace.empty()) write_file(options.trace, engine::chrome_trace(outcome.spans));
  if (outcome.error) throw Error(*outcome.error);

  const double seconds = Seconds(outcome.total).count();
  const PhaseSeconds phases = phase_seconds(outcome.spans);
  if (options.json) {
    print_json({{"job", outcome.job},
                {"out", options.out},
                {"proof_bytes", outcome.proof.size()},
                {"seconds", seconds},
                {"phases", phases_json(phases)}});
  } else {
    print_phases(phases, seconds);
    print_text("wrote a proof of ", outcome.proof.size(), " bytes to ", options.out);
  }
  return kDone;
}

int run_verify(const Options& options) {
  const engine::KeyFolder folder = configuration(options).engine.keys;
  const auto statement = filecoin::parse(read_job(options.job).request);
  const filecoin::CircuitId id = statement->circuit_id();
  const std::string reason =
      why_invalid(read_file(options.proof), *statement, engine::read_verifying_key(folder, id));
  if (options.json) {
    Json result = {{"circuit", id.name()}, {"valid", reason.empty()}};
    if (!reason.empty()) result["reason"] = reason;
    print_json(result);
  }
  if (!reason.empty()) fail(Fault::kInput, "the proof is invalid: ", reason);
  if (!options.json) print_text("valid ", id.name(), " proof");
  return kDone;
}

int run_check(const Options& options) {
  const auto statement = filecoin::parse(read_job(options.job).request);
  const filecoin::CircuitId id = statement->circuit_id();
  ConsoleWork work;
  filecoin::check(*statement, work);
  if (options.json) {
    print_json({{"circuit", id.name()}, {"valid", true}, {"partitions", id.partitions()}});
  } else {
    print_text("valid ", id.name(), " input: the challenges are right and every row holds");
  }
  return kDone;
}

}  // namespace filprove::cli
