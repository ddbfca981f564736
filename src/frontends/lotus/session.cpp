#include "frontends/lotus/session.h"

#include <absl/strings/str_join.h>
#include <unistd.h>

#include <algorithm>
#include <thread>

#include "base/log.h"
#include "base/text.h"
#include "frontends/lotus/jobs.h"

namespace filprove::frontends::lotus {
namespace {

using std::chrono::seconds;

constexpr seconds kTimeToConnect{30};
// The miner calls every 10 s, and waits 5 s for the answer.
constexpr seconds kMaxSilence{15};
// For a call that the miner had begun when it heard.
constexpr seconds kLingerAfterRefusing{1};
constexpr int kSealProofTypes = 20;
// The miner forgets a worker that answers this.
constexpr std::string_view kClosedUuid = "00000000-0000-0000-0000-000000000000";

// With IgnoreResources, only MaxConcurrent is a limit. The memory makes the miner prefer the worker
// with the most calls to spare.
std::string limits_json(uint32_t max_concurrent, uint64_t memory) {
  std::vector<std::string> types;
  for (int type = 0; type < kSealProofTypes; ++type) {
    types.push_back(concat('"', type, R"(":{"MaxConcurrent":)", max_concurrent, R"(,"MinMemory":)",
                           memory, R"(,"MaxMemory":)", memory, '}'));
  }
  return json_join(types, "{}");
}

std::string worker_name() {
  const char* const given = std::getenv("LOTUS_WORKER_NAME");
  if (given != nullptr && *given != '\0') return given;
  std::array<char, 256> host{};
  gethostname(host.data(), host.size() - 1);
  return host.data();
}

}  // namespace

void Session::require_key(const Ability& ability) const {
  std::vector<std::string> names;
  for (const Task& task : tasks_) {
    if (has_key(ability.status, task.kind, ability.sector_bytes)) return;
    names.emplace_back(task.name);
  }
  fail(Fault::kKey, "the key folder has no usable key for ", absl::StrJoin(names, " or "),
       ability.sector_bytes == 0
           ? ""
           : concat(" with the miner's sectors of ", format_size(ability.sector_bytes)));
}

// PoSt is served to the end of a drain.
bool Session::is_enabled(const Ability& ability) const {
  return is_enabled_ && (is_post() || !ability.is_draining);
}

bool Session::is_registered() const {
  return !known_to_.empty() && last_heartbeat_ && Clock::now() - *last_heartbeat_ < kMaxSilence;
}

std::string Session::heartbeat(const Ability& ability, const std::string& uuid) {
  const Lock lock(mutex_);
  const bool is_current = uuid == uuid_;
  if (!is_current && !uuid.empty() && is_registered()) return json_string(kClosedUuid);
  if (is_current) last_heartbeat_ = Clock::now();
  try {
    require_key(ability);
    if (!is_enabled(ability)) fail(Fault::kMachine, "the worker takes no more work");
  } catch (const Error&) {
    if (is_current && !refusing_since_) refusing_since_ = Clock::now();
    // Only a new registration wakes a WindowPoSt that waits in the miner.
    if (is_current && is_post()) known_to_.clear();
    throw;
  }
  if (is_current) refusing_since_.reset();
  return json_string(uuid.empty() ? uuid_ : uuid);
}

std::string Session::process_session() const {
  const Lock lock(mutex_);
  return json_string(uuid_);
}

void Session::note_call() {
  const Lock lock(mutex_);
  last_call_ = Clock::now();
}

bool Session::may_get_work() const {
  const Lock lock(mutex_);
  return is_registered() &&
         (!refusing_since_ || Clock::now() - *refusing_since_ < kLingerAfterRefusing);
}

std::string Session::task_types(const Ability& ability) const {
  std::vector<std::string> types;
  for (const Task& task : tasks_) {
    // A session that listed no PoSt at registration would be taken for a sealing worker.
    if (is_post() ||
        (is_enabled(ability) && has_key(ability.status, task.kind, ability.sector_bytes))) {
      types.push_back(json_string(task.type) + ":{}");
    }
  }
  return json_join(types, "{}");
}

std::string Session::info(const Ability& ability, uint32_t max_concurrent) const {
  const engine::Status& status = ability.status;
  // One more than can hold witnesses, so that the next request is already here.
  if (max_concurrent == 0) max_concurrent = status.witness_slots + 1;
  std::vector<std::string> limits;
  for (const Task& task : tasks_) {
    // The miner does not queue a WinningPoSt: without room it loses the block.
    const bool is_unlimited = task.kind == filecoin::Kind::kWinningPost;
    limits.push_back(json_string(task.type) + ':' +
                     limits_json(is_unlimited ? 0 : max_concurrent,
                                 status.memory.budget_bytes / max_concurrent));
  }
  std::vector<std::string> gpus;
  for (const engine::DeviceStatus& device : status.devices) {
    if (device.is_gpu) gpus.push_back(json_string(device.name));
  }
  return concat(R"({"Hostname":)", json_string(worker_name()),
                R"(,"IgnoreResources":true,"Resources":{"MemPhysical":)",
                status.memory.budget_bytes, R"(,"MemUsed":0,"MemSwap":0,"MemSwapUsed":0,"CPUs":)",
                std::max(1U, std::thread::hardware_concurrency()), R"(,"GPUs":)", json_join(gpus),
                R"(,"Resources":)", json_join(limits, "{}"), "}}");
}

void Session::connect(MinerClient& client, const std::string& miner_session, const Address& address,
                      const Ability& ability, const std::string& obstacle) {
  bool is_first = false;
  {
    const Lock lock(mutex_);
    if (known_to_ == miner_session && is_registered()) return;
    known_to_.clear();
    is_first = !has_registered_;
  }
  try {
    require_key(ability);
    if (!is_enabled(ability)) fail(Fault::kMachine, "the worker takes no more work");
    if (is_first && !obstacle.empty()) fail(Fault::kMachine, obstacle);
    register_at(client, address);
    const Lock lock(mutex_);
    known_to_ = miner_session;
    has_registered_ = true;
    problem_ = "the miner's heartbeats have stopped";
  } catch (const Error& error) {
    if (error.fault() == Fault::kCancelled) throw;
    const Lock lock(mutex_);
    if (std::exchange(problem_, error.what()) == error.what()) return;
    log_warn("not registered with the miner", {{"worker", name()}, {"reason", error.what()}});
  }
}

void Session::register_at(MinerClient& client, const Address& address) {
  std::string url;
  {
    const Lock lock(mutex_);
    // The miner takes no notice when a sealing worker that it knows connects again.
    if (is_post()) uuid_ = new_uuid();
    last_heartbeat_.reset();
    url = concat("http://", address.text(), path(), '?', kUuidParameter, '=', uuid_);
  }
  client.call("WorkerConnect", json_join({json_string(url)}), kTimeToConnect);
  const Lock lock(mutex_);
  if (!last_heartbeat_) {
    fail(Fault::kMachine, "the miner reached another worker at ", address.text());
  }
  log_info("registered with the miner", {{"worker", name()}, {"url", url}, {"session", uuid_}});
}

std::string Session::name() const {
  return std::string(is_post() ? tasks_.front().name : "sealing");
}

engine::LinkStatus Session::status() const {
  const Lock lock(mutex_);
  return {.name = "lotus " + name(),
          .is_registered = is_registered(),
          .last_call = last_call_,
          .problem = is_registered() ? "" : problem_};
}

}  // namespace filprove::frontends::lotus
