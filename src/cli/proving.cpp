// The commands that take a job: prove, verify and check.
#include <nlohmann/json.hpp>

#include "base/bytes.h"
#include "base/file.h"
#include "cli/commands.h"
#include "cli/job.h"
#include "cli/phases.h"
#include "cli/setup.h"
#include "engine/engine.h"
#include "keys/folder.h"
#include "telemetry/trace.h"

namespace filprove::cli {
namespace {

class TimedWork : public ConsoleWork {
 public:
  explicit TimedWork(const std::string& limit)
      : deadline_(limit.empty() ? Clock::time_point::max() : Clock::now() + parse_duration(limit)) {
  }

  [[nodiscard]] Clock::time_point deadline() const { return deadline_; }

  void checkpoint() override {
    if (Clock::now() > deadline_) fail(Fault::kCancelled, "no proof came within --timeout");
    show_activity("proving");
  }

 private:
  Clock::time_point deadline_;
};

engine::Outcome prove_here(const Options& options, engine::Submission submission) {
  const daemon::Config config = configuration(options);
  engine::Engine engine(config.engine, engine::open_devices(config.devices));
  return engine.submit(std::move(submission)).wait();
}

struct Prove {
  void declare(Command& command) {
    add_job_flags(command, job);
    command.text("--out", out, "FILE", "Where the proof's bytes go").required();
    command.text("--id", request_id, "TEXT", "The job's name in logs and status");
    command.text("--timeout", timeout, "DURATION", "Give up after this long, as in 30m");
    add_trace_flag(command, trace);
    command.examples({"prove porep --input c1.json --miner f01000 --out proof.bin",
                      "prove --request request.json --out proof.bin --server 10.0.0.5:9820"});
    add_tuning_flags(command);
    add_server_flags(command).excludes("--set");
  }
  [[nodiscard]] int run(const Options& options) const;

  JobOptions job;
  std::string out;
  std::string request_id;
  std::string timeout;
  std::string trace;
};

int Prove::run(const Options& options) const {
  TimedWork work(timeout);
  engine::Submission submission = read_job(job);
  require_writable(out);
  if (!trace.empty()) require_writable(trace);
  if (!request_id.empty()) submission.request_id = request_id;
  submission.observer = &work;

  const engine::Outcome outcome =
      options.server.empty()
          ? prove_here(options, std::move(submission))
          : prove_remotely(*connect(options), std::move(submission), work.deadline());
  if (!outcome.error) write_file(out, outcome.proof);
  if (!trace.empty()) write_file(trace, telemetry::chrome_trace(outcome.spans));
  if (outcome.error) throw Error(*outcome.error);

  const double seconds = Seconds(outcome.total).count();
  const PhaseSeconds phases = phase_seconds(outcome.spans);
  if (options.json) {
    print_json({{"job", outcome.job},
                {"out", out},
                {"proof_bytes", outcome.proof.size()},
                {"seconds", seconds},
                {"phases", phases_json(phases)}});
  } else {
    print_phases(phases, seconds);
    print_text("wrote a proof of ", outcome.proof.size(), " bytes to ", out);
  }
  return kDone;
}

struct Verify {
  void declare(Command& command) {
    add_job_flags(command, job);
    command.text("--proof", proof, "FILE", "The proof's bytes").required();
    command.uses({"--config", "--params", "--dev-params", "--json"});
    command.examples({"verify porep --input c1.json --miner f01000 --proof proof.bin"});
  }
  [[nodiscard]] int run(const Options& options) const;

  JobOptions job;
  std::string proof;
};

int Verify::run(const Options& options) const {
  const keys::KeyFolder folder = configuration(options).engine.keys;
  const auto statement = filecoin::parse(read_job(job).request);
  const filecoin::CircuitId id = statement->circuit_id();
  const std::string reason =
      why_invalid(read_file(proof), *statement, keys::read_verifying_key(folder, id));
  if (options.json) {
    Json result = {{"circuit", id.name()}, {"valid", reason.empty()}};
    if (!reason.empty()) result["reason"] = reason;
    print_json(result);
  }
  if (!reason.empty()) fail(Fault::kInput, "the proof is invalid: ", reason);
  if (!options.json) print_text("valid ", id.name(), " proof");
  return kDone;
}

struct Check {
  void declare(Command& command) {
    add_job_flags(command, job);
    command.uses({"--json"});
    command.examples({"check porep --input c1.json --miner f01000",
                      "check wpost --input vanilla.json --proof-type 32GiB --randomness $HEX"});
  }
  [[nodiscard]] int run(const Options& options) const;

  JobOptions job;
};

int Check::run(const Options& options) const {
  const auto statement = filecoin::parse(read_job(job).request);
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

}  // namespace

void add_prove(Command& parent) { parent.add<Prove>("prove", "Prove here or through a daemon"); }

void add_verify(Command& parent) { parent.add<Verify>("verify", "Verify a proof; needs the .vk"); }

void add_check(Command& parent) {
  parent.add<Check>("check", "Check a job's input, without any key");
}

}  // namespace filprove::cli
