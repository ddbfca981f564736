#include "frontends/lotus/sealing.h"

#include "base/log.h"
#include "base/pause.h"
#include "base/text.h"
#include "frontends/lotus/jobs.h"
#include "frontends/lotus/miner.h"

namespace filprove::frontends::lotus {
namespace {

namespace fs = std::filesystem;
using std::chrono::milliseconds;
using std::chrono::seconds;

constexpr milliseconds kFirstPause{500};
constexpr milliseconds kLongestDeliveryPause = seconds(5);
constexpr milliseconds kLongestProvingPause = seconds(60);
constexpr seconds kTimeToDeliver{30};
constexpr seconds kTimeForLastDelivery{2};

CallResult restarted() {
  return {.code = CallResult::kRestarted,
          .message = "the worker restarted before the proof was done"};
}

std::string job_id(const Call& call) {
  return concat("lotus-", Task::of(call.kind).name, "-f0", call.miner, '-', call.sector);
}

std::string call_id_json(const Call& call) {
  return concat(R"({"Sector":)", sector_id_json(call.miner, call.sector), R"(,"ID":)",
                json_string(call.uuid), '}');
}

// A full disk must not cost a sector its proof: the call goes on without its file.
void try_to_record(const Call& call, const std::function<void()>& record) {
  try {
    record();
  } catch (const Error& error) {
    log_error("a Lotus call would not survive a crash",
              {{"job", job_id(call)}, {"reason", error.what()}});
  }
}

void send_result(MinerClient& client, const Call& call, seconds limit) {
  const CallResult& result = *call.result;
  const std::string outcome = result.proof.empty()
                                  ? concat(R"(null,{"Code":)", result.code, R"(,"Message":)",
                                           json_string(result.message), '}')
                                  : json_bytes(result.proof) + ",null";
  try {
    client.call(concat("Return", Task::of(call.kind).method),
                json_join({call_id_json(call), outcome}), limit);
  } catch (const Error& error) {
    // An earlier copy got through, though its answer did not.
    const std::string_view reason = error.what();
    if (reason.find("already reported") == std::string_view::npos &&
        reason.find("already has a response") == std::string_view::npos) {
      throw;
    }
  }
}

}  // namespace

SealingCalls::SealingCalls(engine::Engine& engine, const ApiInfo& miner, fs::path folder)
    : engine_(engine), miner_(miner), folder_(std::move(folder)) {
  std::error_code error;
  fs::create_directories(folder_, error);
  if (error || access(folder_.c_str(), W_OK) != 0) {
    fail(Fault::kMachine, "cannot keep Lotus's calls in ", folder_.string(), ": ",
         error ? error.message() : system_reason(), "; choose another folder with --state");
  }
}

std::string SealingCalls::start(filecoin::Request request) {
  const auto open = std::make_shared<OpenCall>(
      OpenCall{{new_uuid(), request.kind, request.miner_id, request.sector_number}});
  try_to_record(open->call, [&] { open->file = CallFile::create(folder_, open->call); });
  std::string id = call_id_json(open->call);
  threads_.start([this, open, own = std::move(request)](const std::stop_token& stop) mutable {
    open->call.result = prove_patiently(open->call, std::exchange(own, {}), stop);
    if (open->file) try_to_record(open->call, [&] { open->file->add(*open->call.result); });
    deliver(*open, stop);
  });
  return id;
}

void SealingCalls::adopt_orphans() {
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder_, ignored)) {
    try {
      auto orphan = CallFile::adopt(entry.path());
      if (!orphan) continue;
      const auto open =
          std::make_shared<OpenCall>(OpenCall{std::move(orphan->second), std::move(orphan->first)});
      log_warn("an earlier daemon left a Lotus call open",
               {{"job", job_id(open->call)}, {"has_result", open->call.result.has_value()}});
      if (!open->call.result) open->call.result = restarted();
      threads_.start([this, open](const std::stop_token& stop) { deliver(*open, stop); });
    } catch (const Error& error) {
      if (!unreadable_.insert(entry.path()).second) continue;
      log_error("cannot answer a Lotus call; end it with `lotus-miner sealing abort`",
                {{"file", entry.path().string()}, {"reason", error.what()}});
    }
  }
}

// The third failure of a sector's C2 has Lotus seal it again. So a job that lacks only its key or
// memory is held until it has them.
CallResult SealingCalls::prove_patiently(const Call& call, const filecoin::Request& request,
                                         const std::stop_token& stop) {
  uint64_t bytes = request.vanilla_proof.size();
  for (const std::string& partition : request.vanilla_proofs) bytes += partition.size();
  const std::string id = job_id(call);
  for (milliseconds pause = kFirstPause;; pause = std::min(2 * pause, kLongestProvingPause)) {
    bool lacks_key = false;
    try {
      engine::Admission admission = wait_for_room(engine_, call.kind, bytes, id, stop);
      return {prove(engine_, {request, id}, std::move(admission), stop)};
    } catch (const Error& error) {
      const Fault fault = error.fault();
      if (fault == Fault::kInput) return {.message = error.what()};
      if (is_draining_ || stop.stop_requested()) return restarted();
      if (fault != Fault::kKey && fault != Fault::kResource) {
        return {.code = CallResult::kTemporary, .message = error.what()};
      }
      lacks_key = fault == Fault::kKey;
      log_warn("a Lotus call is held", {{"job", id}, {"reason", error.what()}});
    } catch (const std::exception& error) {
      return {.code = CallResult::kTemporary, .message = error.what()};
    }
    if (!pause_for(pause, stop)) return restarted();
    while (lacks_key && !has_key(engine_.status(), call.kind, request.sector_size)) {
      if (!pause_for(kFirstPause, stop)) return restarted();
    }
  }
}

void SealingCalls::deliver(const OpenCall& open, const std::stop_token& stop) const {
  std::string last_reason;
  for (milliseconds pause = kFirstPause;; pause = std::min(2 * pause, kLongestDeliveryPause)) {
    const bool is_last = stop.stop_requested();
    try {
      MinerClient client(miner_, is_last ? std::stop_token() : stop);
      send_result(client, open.call, is_last ? kTimeForLastDelivery : kTimeToDeliver);
      if (open.file) open.file->remove();
      log_info("the miner has its result", {{"job", job_id(open.call)}, {"call", open.call.uuid}});
      return;
    } catch (const std::exception& error) {
      if (std::exchange(last_reason, error.what()) != error.what()) {
        log_warn("a result waits for the miner",
                 {{"job", job_id(open.call)}, {"reason", error.what()}});
      }
    }
    if (is_last) return;
    pause_for(pause, stop);
  }
}

}  // namespace filprove::frontends::lotus
