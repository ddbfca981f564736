#include "frontends/lotus/post.h"

#include <algorithm>

#include "base/cause.h"
#include "base/log.h"
#include "frontends/lotus/jobs.h"
#include "frontends/lotus/vanilla.h"

namespace filprove::frontends::lotus {
namespace {

using filecoin::Kind;

// A block that is a little late may still be taken.
constexpr std::chrono::seconds kTimeToReadWinning{25};
// The miner asks for a WindowPoSt a little before its window opens.
constexpr std::chrono::minutes kWindow{30};
// What a call gets of `storage_timeout`, however late in its WindowPoSt it comes.
constexpr std::chrono::minutes kMinTimeToRead{2};
constexpr std::chrono::seconds kPauseBeforeReading{2};
constexpr std::chrono::hours kChallengeLife{1};
// Each further copy of a faulty sector costs a job. This many are tried however late it is.
constexpr int kMinJobsOnFaults = 3;
constexpr size_t kMaxCausesShown = 8;

engine::Application application_of(const Rpc& rpc, const PostCall& call, Clock::time_point asked) {
  const filecoin::Request& request = call.request;
  const uint64_t number =
      request.kind == Kind::kWindowPost ? request.partition_index : call.sectors[0].number;
  engine::Application application{
      .kind = request.kind,
      .bytes = call.sectors.size() * ReadLimits::max_bytes(request.kind),
      .request_id = job_id(request.kind, request.miner_id, number),
      .origin = {.caller = rpc.caller(), .miner = request.miner_id}};
  for (const ChallengedSector& sector : call.sectors) {
    application.origin.sectors.push_back(sector.number);
  }
  if (request.kind == Kind::kWindowPost) {
    application.origin.deadline = asked + kWindow;
    application.origin.deadline_is_estimate = true;
  }
  return application;
}

}  // namespace

struct PostCalls::Open {
  [[nodiscard]] bool is_window() const { return call.request.kind == Kind::kWindowPost; }

  [[nodiscard]] std::vector<uint64_t> sectors_in(Vanilla::State state) const {
    std::vector<uint64_t> numbers;
    for (size_t i = 0; i < vanillas.size(); ++i) {
      if (vanillas[i].state == state) numbers.push_back(call.sectors[i].number);
    }
    return numbers;
  }

  [[nodiscard]] std::string why_unread() const {
    std::string causes;
    size_t count = 0;
    for (size_t i = 0; i < vanillas.size(); ++i) {
      if (vanillas[i].state == Vanilla::kRead || ++count > kMaxCausesShown) continue;
      causes += concat("; sector ", call.sectors[i].number, ": ", vanillas[i].cause);
    }
    return concat("unreadable: ", count, " of ", vanillas.size(), " sectors", causes);
  }

  Rpc rpc;
  PostCall call;
  std::shared_ptr<Challenge> challenge;
  ReadLimits limits;
  QueuedJob job;
  std::vector<Vanilla> vanillas;  // the reader's while it reads
  std::stop_source ended;
  std::unique_ptr<std::stop_callback<Strand::Task>> on_hang_up;
  Clock::time_point start = Clock::now();
  int faulty_jobs = 0;
  bool has_warned = false;
};

PostCalls::PostCalls(engine::Engine& engine, const ApiInfo& miner, const LotusSettings& settings)
    : engine_(engine), miner_(miner), settings_(settings) {}

PostCalls::~PostCalls() { stop(); }

void PostCalls::stop() {
  strand_.stop();
  while (!open_.empty()) {
    fail_call(Call(open_.front()),
              Error(Fault::kCancelled, Cause::kStopping, "the worker stopped"));
  }
}

void PostCalls::start(Rpc rpc, PostCall call) {
  ++open_count_;
  strand_.post([this, rpc = std::move(rpc), call = std::move(call)] {
    const std::shared_ptr<Challenge> challenge = challenge_of(call.request);
    const Clock::duration timeout = settings_.storage_timeout;
    const Clock::time_point end =
        call.request.kind == Kind::kWindowPost
            ? std::max(challenge->first_call + timeout,
                       Clock::now() + std::min<Clock::duration>(timeout, kMinTimeToRead))
            : Clock::now() + kTimeToReadWinning;
    const Call open(new Open{rpc,
                             call,
                             challenge,
                             {settings_.read_timeout, end},
                             {engine_, strand_, application_of(rpc, call, challenge->first_call)},
                             std::vector<Vanilla>(call.sectors.size())});
    open_.push_back(open);
    const auto hang_up = [](const Call&) { fail(Fault::kCancelled, "the miner hung up"); };
    open->on_hang_up = std::make_unique<std::stop_callback<Strand::Task>>(
        rpc.http->hung_up(), std::bind_front(strand_.poster(), step(open, hang_up)));
    step(open, std::bind_front(&PostCalls::apply, this))();
  });
}

std::shared_ptr<PostCalls::Challenge> PostCalls::challenge_of(const filecoin::Request& request) {
  auto fresh = std::make_shared<Challenge>();
  if (request.kind != Kind::kWindowPost) return fresh;
  std::erase_if(challenges_, [&](const auto& entry) {
    return fresh->first_call - entry.second->first_call > kChallengeLife;
  });
  return challenges_.try_emplace(request.randomness, fresh).first->second;
}

Strand::Task PostCalls::step(const Call& call, std::function<void(const Call&)> action) {
  return [this, weak = std::weak_ptr(call), action = std::move(action)] {
    const Call open = weak.lock();
    if (!open || open->ended.stop_requested()) return;
    try {
      action(open);
    } catch (...) {
      fail_call(open, current_error());
    }
  };
}

// The place is taken first, so that it covers the vanilla proofs' memory.
void PostCalls::apply(const Call& call) {
  call->job.apply([this, weak = std::weak_ptr(call)](const std::optional<Error>& refusal) {
    step(weak.lock(), [&](const Call& open) {
      if (refusal) throw Error(*refusal);
      read(open);
    })();
  });
}

void PostCalls::read(const Call& call) {
  readers_.start([this, call](const std::stop_token& /*stop*/) {
    std::optional<Error> error;
    try {
      read_vanillas(miner_, call->call, call->vanillas, call->limits, call->ended.get_token());
    } catch (...) {
      error = current_error();
    }
    strand_.post(step(call, [this, error](const Call& open) {
      if (error) throw Error(*error);
      decide(open);
    }));
  });
}

void PostCalls::decide(const Call& call) {
  const size_t count = call->sectors_in(Vanilla::kRead).size();
  call->challenge->has_read_some |= count > 0;
  if (count == call->vanillas.size()) {
    prove(call);
    return;
  }
  const std::string causes = call->why_unread();
  std::vector<uint64_t> skipped = call->sectors_in(Vanilla::kBad);
  if (!call->is_window() || (skipped.empty() && !call->challenge->has_read_some)) {
    fail(skipped.empty() ? Fault::kMachine : Fault::kInput, causes);
  }
  if (call->challenge->has_read_some && Clock::now() >= call->limits.end) {
    std::ranges::copy(call->sectors_in(Vanilla::kMissing), std::back_inserter(skipped));
  }
  if (!skipped.empty()) {
    std::ranges::sort(skipped);
    call->job.abandon(Error(Fault::kInput, Cause::kFaultySectors, causes).about_sectors(skipped));
    answer(call, "", skipped);
    return;
  }
  if (!std::exchange(call->has_warned, true)) {
    log_warn("a WindowPoSt waits for storage", {{"job", call->job.id()}, {"reason", causes}});
  }
  strand_.after(std::min<Clock::duration>(kPauseBeforeReading, call->limits.end - Clock::now()),
                step(call, std::bind_front(&PostCalls::read, this)));
}

void PostCalls::prove(const Call& call) {
  log_info("vanilla proofs read", {{"job", call->job.id()},
                                   {"sectors", call->vanillas.size()},
                                   {"ms", engine::milliseconds(Clock::now() - call->start)}});
  filecoin::Request request = call->call.request;
  for (const Vanilla& vanilla : call->vanillas) request.vanilla_proofs.push_back(vanilla.proof);
  call->job.submit(std::move(request), [this, weak = std::weak_ptr(call)](const auto& outcome) {
    step(weak.lock(), [&](const Call& open) {
      outcome.error ? retry_faulty(open, *outcome.error) : answer(open, outcome.proof, {});
    })();
  });
}

// Another copy of a faulty sector may be good.
void PostCalls::retry_faulty(const Call& call, const Error& error) {
  if (error.sectors().empty()) throw Error(error);
  const bool is_last = ++call->faulty_jobs >= kMinJobsOnFaults && Clock::now() >= call->limits.end;
  std::vector<uint64_t> hopeless;
  for (size_t i = 0; i < call->vanillas.size(); ++i) {
    const uint64_t number = call->call.sectors[i].number;
    if (std::ranges::count(error.sectors(), number) == 0) continue;
    call->vanillas[i].spoil(error.what());
    if (is_last || !call->vanillas[i].has_other_source()) hopeless.push_back(number);
  }
  if (hopeless.empty()) {
    apply(call);
  } else if (call->is_window()) {
    answer(call, "", hopeless);
  } else {
    throw Error(error);
  }
}

void PostCalls::answer(const Call& call, std::string_view proof,
                       const std::vector<uint64_t>& skipped) {
  if (!skipped.empty()) {
    log_warn("a WindowPoSt skips sectors", {{"job", call->job.id()}, {"sectors", skipped.size()}});
  }
  call->rpc.succeed(post_result_json(call->call.request, proof, skipped));
  forget(call);
}

void PostCalls::fail_call(const Call& call, const Error& error) {
  call->job.abandon(error);
  call->rpc.refuse(RpcError::kMethodFailed, error.what());
  forget(call);
}

void PostCalls::forget(const Call& call) {
  call->ended.request_stop();
  open_count_ -= open_.remove(call);
}

}  // namespace filprove::frontends::lotus
