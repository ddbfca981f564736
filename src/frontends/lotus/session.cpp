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

constexpr std::chrono::seconds kTimeToConnect{30};
constexpr int kSealProofTypes = 20;

// With IgnoreResources, the miner heeds nothing else of this table.
std::string limits_json(uint32_t max_concurrent) {
  std::vector<std::string> types;
  for (int type = 0; type < kSealProofTypes; ++type) {
    types.push_back(concat('"', type, R"(":{"MaxConcurrent":)", max_concurrent, '}'));
  }
  return json_join(types, "{}");
}

}  // namespace

void Session::require_key(const engine::Status& status) const {
  std::vector<std::string> names;
  for (const Task& task : tasks_) {
    if (has_key(status, task.kind)) return;
    names.emplace_back(task.name);
  }
  fail(Fault::kKey, "the key folder has no usable key for ", absl::StrJoin(names, " or "));
}

std::string Session::heartbeat(const engine::Status& status) {
  require_key(status);
  was_asked_ = true;
  return json_string(uuid_);
}

std::string Session::task_types(const engine::Status& status) const {
  std::vector<std::string> types;
  for (const Task& task : tasks_) {
    // A session that listed no PoSt at registration would be taken for a sealing worker.
    if (filecoin::names_of(task.kind).is_post || has_key(status, task.kind)) {
      types.push_back(json_string(task.type) + ":{}");
    }
  }
  return json_join(types, "{}");
}

std::string Session::info(const engine::Status& status, uint32_t max_concurrent) const {
  // One more than can hold witnesses, so that the next request is already here.
  if (max_concurrent == 0) max_concurrent = status.witness_slots + 1;
  std::vector<std::string> limits;
  for (const Task& task : tasks_) {
    // The miner does not queue a WinningPoSt: without room it loses the block.
    const bool is_unlimited = task.kind == filecoin::Kind::kWinningPost;
    limits.push_back(json_string(task.type) + ':' + limits_json(is_unlimited ? 0 : max_concurrent));
  }
  std::vector<std::string> gpus;
  for (const engine::DeviceStatus& device : status.devices) {
    if (device.is_gpu) gpus.push_back(json_string(device.name));
  }
  std::array<char, 256> host{};
  gethostname(host.data(), host.size() - 1);
  return concat(R"({"Hostname":)", json_string(host.data()),
                R"(,"IgnoreResources":true,"Resources":{"MemPhysical":)",
                status.memory.budget_bytes, R"(,"MemUsed":0,"MemSwap":0,"MemSwapUsed":0,"CPUs":)",
                std::max(1U, std::thread::hardware_concurrency()), R"(,"GPUs":)", json_join(gpus),
                R"(,"Resources":)", json_join(limits, "{}"), "}}");
}

void Session::connect(MinerClient& client, const std::string& miner_session, const Address& address,
                      const engine::Status& status) {
  if (known_to_ == miner_session) return;
  const std::string url = concat("http://", address.text(), path());
  try {
    require_key(status);
    was_asked_ = false;
    client.call("WorkerConnect", json_join({json_string(url)}), kTimeToConnect);
    // While one daemon replaces another, both answer at this address.
    if (!was_asked_) fail(Fault::kMachine, "the miner reached another worker at this address");
    known_to_ = miner_session;
    last_problem_.clear();
    log_info("registered with the miner", {{"url", url}, {"session", uuid_}});
  } catch (const Error& error) {
    if (error.fault() == Fault::kCancelled) throw;
    if (std::exchange(last_problem_, error.what()) == error.what()) return;
    log_warn("not registered with the miner", {{"url", url}, {"reason", error.what()}});
  }
}

}  // namespace filprove::frontends::lotus
