#include "frontends/lotus/sealing.h"

#include <algorithm>

#include "base/cause.h"
#include "base/log.h"
#include "base/text.h"
#include "frontends/lotus/jobs.h"
#include "frontends/lotus/miner.h"

namespace filprove::frontends::lotus {
namespace {

namespace fs = std::filesystem;
using std::chrono::milliseconds;
using std::chrono::seconds;

constexpr milliseconds kTick{250};
constexpr milliseconds kFirstPause{500};
constexpr milliseconds kMaxDeliveryPause = seconds(5);
constexpr milliseconds kMaxProvingPause = seconds(60);
constexpr seconds kTimeToDeliver{30};
constexpr seconds kTimeForLastDelivery{2};

enum class Stage : uint8_t {
  kUnread,
  kUploading,
  kWaiting,  // for room, a key or memory
  kProving,
  kConcluded,
  kDelivering,
  kGone,  // delivered, or left to the next daemon
};

CallResult restarted() {
  return {.code = CallResult::kRestarted,
          .message = "the worker restarted before the proof was done"};
}

std::string job_id(const Call& call) { return lotus::job_id(call.kind, call.miner, call.sector); }

std::string call_id_json(const Call& call) {
  return concat(R"({"Sector":)", sector_id_json(call.miner, call.sector), R"(,"ID":)",
                json_string(call.uuid), '}');
}

filecoin::Request parse_request(filecoin::Kind kind, std::string& body) {
  return read_sealing(kind, JsonText::of(body, "request").object()["params"]);
}

// A full disk must not cost a sector its proof: the call goes on without its file.
bool try_to_record(const Call& call, const std::function<void()>& record) {
  try {
    record();
    return true;
  } catch (const Error& error) {
    log_error("a Lotus call would not survive a crash",
              {{"job", job_id(call)}, {"reason", error.what()}});
    return false;
  }
}

// Returns why the miner does not have the result, or nothing.
std::string send_result(MinerClient client, const Call& call, seconds limit) {
  const CallResult& result = *call.result;
  const std::string outcome = result.proof.empty()
                                  ? concat(R"(null,{"Code":)", result.code, R"(,"Message":)",
                                           json_string(result.message), '}')
                                  : json_bytes(result.proof) + ",null";
  try {
    client.call(concat("Return", Task::of(call.kind).method),
                json_join({call_id_json(call), outcome}), limit);
  } catch (const Error& error) {
    // An earlier copy got through, though its answer did not. Lotus says so only in words.
    std::string reason = error.what();
    if (reason.find("already reported") == std::string::npos &&
        reason.find("already has a response") == std::string::npos) {
      return reason;
    }
  }
  log_info("the miner has its result", {{"job", job_id(call)}, {"call", call.uuid}});
  return "";
}

}  // namespace

struct SealingCalls::Open {
  void pause(milliseconds longest) {
    not_before = Clock::now() + next_pause;
    next_pause = std::min(2 * next_pause, longest);
  }

  Call call;
  QueuedJob job;
  Stage stage = Stage::kUnread;
  Rpc rpc;  // until the miner has the CallID
  std::optional<CallFile> file;
  bool is_kept = false;  // the next daemon could go on from the files
  bool is_adopted = false;
  std::optional<filecoin::Request> request;  // in memory only while it cannot be read again
  uint64_t sector_bytes = 0;
  bool lacks_key = false;
  Clock::time_point not_before = Clock::now() + kTick;
  milliseconds next_pause = kFirstPause;
  std::string last_problem;
};

SealingCalls::SealingCalls(engine::Engine& engine, const ApiInfo& miner, fs::path folder)
    : engine_(engine), miner_(miner), folder_(std::move(folder)) {
  std::error_code error;
  fs::create_directories(folder_, error);
  if (error || access(folder_.c_str(), W_OK) != 0) {
    fail(Fault::kMachine, "cannot keep Lotus's calls in ", folder_.string(), ": ",
         error ? error.message() : system_reason(), "; choose another folder with --state");
  }
  strand_.repeat([this] {
    if (miner_id_ != 0 && !is_draining_) adopt_orphans();
    tick();
    return kTick;
  });
}

SealingCalls::~SealingCalls() { stop(); }

void SealingCalls::stop() {
  is_draining_ = true;
  strand_.stop();
  courier_.stop();
  bool is_miner_there = true;
  for (const Handle& open : std::exchange(open_, {})) {
    const engine::Outcome* const outcome = open->job.outcome();
    if (open->stage == Stage::kProving && outcome != nullptr) take_outcome(*open, *outcome);
    if (open->stage <= Stage::kProving) {
      open->is_kept ? leave(*open) : conclude(*open, restarted());
    }
    if (open->stage == Stage::kGone) continue;
    is_miner_there =
        is_miner_there && send_result({miner_, {}}, open->call, kTimeForLastDelivery).empty();
    if (is_miner_there && open->file) open->file->remove();
    if (!is_miner_there && !open->is_kept) {
      log_error("a Lotus call is lost; end it with `lotus-miner sealing abort`",
                {{"job", job_id(open->call)}, {"call", open->call.uuid}});
    }
  }
}

SealingCalls::Handle SealingCalls::add(Call call, std::string caller, uint64_t bytes) {
  engine::Application application{
      .kind = call.kind,
      .bytes = bytes,
      .request_id = job_id(call),
      .origin = {.caller = std::move(caller), .miner = call.miner, .sectors = {call.sector}}};
  return open_.emplace_back(new Open{std::move(call), {engine_, strand_, std::move(application)}});
}

void SealingCalls::start(Rpc rpc, SealingHead head) {
  ++starting_;
  strand_.post([this, rpc = std::move(rpc), head] {
    const uint64_t bytes = rpc.http->request().content_length.value_or(kMaxRequestBytes);
    const Handle open = add({new_uuid(), head.kind, head.miner, head.sector}, rpc.caller(), bytes);
    open->rpc = rpc;
    take_step(open, [&] {
      require_within_limit(bytes, kMaxRequestBytes);
      apply(open);
    });
    --starting_;
  });
}

void SealingCalls::adopt_orphans() {
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder_, ignored)) {
    if (not_ours_.contains(entry.path())) continue;
    try {
      auto orphan = CallFile::adopt(entry.path());
      if (!orphan) continue;
      auto& [file, call] = *orphan;
      if (call.miner != miner_id_) {
        not_ours_.insert(entry.path());
        continue;
      }
      const bool resumes = !call.result && file.request_bytes() > 0;
      log_warn(
          "an earlier daemon left a Lotus call open",
          {{"job", job_id(call)}, {"has_result", call.result.has_value()}, {"resumes", resumes}});
      if (!call.result && !resumes) call.result = restarted();
      const Handle open = add(std::move(call), "lotus " + miner_.host, file.request_bytes());
      open->file = std::move(file);
      open->is_kept = open->is_adopted = true;
      open->stage = resumes ? Stage::kWaiting : Stage::kConcluded;
    } catch (const Error& error) {
      not_ours_.insert(entry.path());
      log_error("cannot answer a Lotus call; end it with `lotus-miner sealing abort`",
                {{"file", entry.path().string()}, {"reason", error.what()}});
    }
  }
}

void SealingCalls::take_step(const Handle& open, const std::function<void()>& step) {
  try {
    step();
  } catch (...) {
    take_error(*open, current_error());
  }
  tick();
}

void SealingCalls::tick() {
  for (const Handle& open : open_) {
    try {
      advance(open);
    } catch (...) {
      take_error(*open, current_error());
    }
  }
  open_.remove_if([](const Handle& open) { return open->stage == Stage::kGone; });
  open_count_ = open_.size();
  unkept_count_ = std::ranges::count(open_, false, &Open::is_kept);
}

void SealingCalls::advance(const Handle& open) {
  const bool is_due = Clock::now() >= open->not_before;
  if (open->stage <= Stage::kUploading && open->rpc.http->hung_up().stop_requested()) {
    open->job.abandon(Error(Fault::kCancelled, "the miner hung up"));
    open->stage = Stage::kGone;
  } else if (open->stage == Stage::kUnread) {
    // A request that waited with the miner would be lost in a crash. So one at a time is read
    // without room in the queue, and waits on disk.
    const auto is_uploading = [](const Handle& one) { return one->stage == Stage::kUploading; };
    if (open->job.is_admitted() || (is_due && std::ranges::none_of(open_, is_uploading))) {
      upload(open);
    }
  } else if (open->stage == Stage::kWaiting) {
    if (open->job.is_admitted()) {
      prove(open);
    } else if (is_draining_ && open->is_kept) {
      leave(*open);
    } else if (is_due && !open->job.has_applied() &&
               (!open->lacks_key ||
                has_key(engine_.status(), open->call.kind, open->sector_bytes))) {
      apply(open);
    }
  }
  if (open->stage == Stage::kConcluded && is_due) deliver(open);
}

void SealingCalls::apply(const Handle& open) {
  open->job.apply([this, weak = std::weak_ptr(open)](const std::optional<Error>& refusal) {
    const Handle call = weak.lock();
    take_step(call, [&] {
      // A request that is not here yet applies again when it is.
      if (refusal && call->stage == Stage::kWaiting) throw Error(*refusal);
    });
  });
}

void SealingCalls::upload(const Handle& open) {
  open->stage = Stage::kUploading;
  open->rpc.http->read_body(kMaxRequestBytes, [this, post = strand_.poster(),
                                               weak = std::weak_ptr(open)](HttpBody& read) {
    post([this, weak, body = std::make_shared<HttpBody>(std::move(read))] {
      if (const Handle call = weak.lock()) take_step(call, [&] { accept(call, *body); });
    });
  });
}

void SealingCalls::accept(const Handle& open, HttpBody& body) {
  if (open->rpc.http->hung_up().stop_requested()) return;
  if (!body.problem.empty()) fail(Fault::kMachine, body.problem);
  require_within_limit(body.bytes.size(), kMaxRequestBytes);
  open->request = parse_request(open->call.kind, body.bytes);
  open->is_kept = try_to_record(open->call, [&] {
    open->file = CallFile::create(folder_, open->call);
    open->file->keep_request(body.bytes);
  });
  if (open->is_kept && !open->job.is_admitted()) open->request.reset();
  open->stage = Stage::kWaiting;
  send_id(*open);
}

void SealingCalls::prove(const Handle& open) {
  if (!open->request) {
    try {
      std::string body = open->file->read_request();
      open->request = parse_request(open->call.kind, body);
    } catch (const Error& error) {
      fail(Fault::kMachine, "the worker lost the request: ", error.what());
    }
  }
  open->sector_bytes = open->request->sector_size;
  if (open->is_adopted) open->file->set_retrying(true);
  open->stage = Stage::kProving;
  open->job.submit(open->is_kept ? *std::exchange(open->request, {}) : *open->request,
                   [this, weak = std::weak_ptr(open)](const engine::Outcome& outcome) {
                     const Handle call = weak.lock();
                     take_step(call, [&] { take_outcome(*call, outcome); });
                   });
}

void SealingCalls::take_outcome(Open& open, const engine::Outcome& outcome) {
  outcome.error ? take_error(open, *outcome.error) : conclude(open, {outcome.proof});
}

void SealingCalls::take_error(Open& open, const Error& error) {
  open.job.abandon(error);
  const Fault fault = error.fault();
  const bool can_wait = fault == Fault::kKey || fault == Fault::kResource ||
                        error.cause() == Cause::kStopping ||
                        (is_draining_ && fault == Fault::kCancelled);
  if (!can_wait || open.stage < Stage::kWaiting) {
    conclude(open, {.code = fault == Fault::kInput ? CallResult::kFailed : CallResult::kTemporary,
                    .message = error.what()});
    return;
  }
  if (open.is_adopted) open.file->set_retrying(false);
  open.stage = Stage::kWaiting;
  open.lacks_key = fault == Fault::kKey;
  open.pause(kMaxProvingPause);
  if (std::exchange(open.last_problem, error.what()) == error.what()) return;
  log_warn("a Lotus call is held", {{"job", open.job.id()}, {"reason", error.what()}});
}

void SealingCalls::send_id(Open& open) {
  if (open.rpc.http) std::exchange(open.rpc, {}).succeed(call_id_json(open.call));
}

void SealingCalls::conclude(Open& open, CallResult result) {
  open.job.abandon(Error(Fault::kCancelled, Cause::kStopping, "the worker stopped"));
  open.call.result = std::move(result);
  open.request.reset();
  open.is_kept = try_to_record(open.call, [&] {
    if (!open.file) open.file = CallFile::create(folder_, open.call);
    open.file->add(*open.call.result);
  });
  send_id(open);
  open.stage = Stage::kConcluded;
  open.not_before = {};
  open.next_pause = kFirstPause;
}

void SealingCalls::deliver(const Handle& open) {
  open->stage = Stage::kDelivering;
  courier_.post([this, weak = std::weak_ptr(open), call = open->call] {
    std::string problem;
    try {
      problem = send_result({miner_, courier_.stop_token()}, call, kTimeToDeliver);
    } catch (const std::exception& error) {
      problem = error.what();
    }
    strand_.post([this, weak, problem] {
      const Handle sent = weak.lock();
      sent->stage = problem.empty() ? Stage::kGone : Stage::kConcluded;
      sent->pause(kMaxDeliveryPause);
      if (problem.empty() && sent->file) sent->file->remove();
      if (!problem.empty() && std::exchange(sent->last_problem, problem) != problem) {
        log_warn("a result waits for the miner", {{"job", sent->job.id()}, {"reason", problem}});
      }
      tick();
    });
  });
}

void SealingCalls::leave(Open& open) {
  open.job.abandon(Error(Fault::kCancelled, Cause::kStopping, "it was left to the next daemon"));
  if (open.is_adopted) open.file->set_retrying(false);
  open.file.reset();
  open.stage = Stage::kGone;
  log_warn("a Lotus call is left to the next daemon",
           {{"job", open.job.id()}, {"call", open.call.uuid}});
}

}  // namespace filprove::frontends::lotus
