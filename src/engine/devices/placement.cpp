#include "engine/devices/placement.h"

#include <algorithm>
#include <thread>

#include "base/bytes.h"
#include "base/log.h"
#include "cuda/backend.h"

namespace filprove::engine {
namespace {

bool holds_whole(const Lane& urgent, const OpenKey& key) {
  const groth16::Footprint ideal = urgent.needs(key).ideal;
  return urgent.is_gpu() ? ideal.device_bytes <= urgent.info().limit_bytes
                         : ideal.host_bytes <= cuda::kUrgentLimitBytes;
}

uint64_t present(const Lane& lane, const OpenKey& key) {
  const groth16::Footprint footprint = lane.footprint(key);
  return footprint.device_bytes + footprint.host_bytes;
}

void warm_and_record(Lane& lane, const std::shared_ptr<OpenKey>& key, Lane::Warming how,
                     Work& work) {
  // An urgent lane has room for one key, and it must be the one that is asked for.
  if (lane.is_urgent()) how.min_idle = {};
  const ProfilerRange range(Phase::kKeyLoad);
  const Clock::time_point start = Clock::now();
  const uint64_t before = present(lane, *key);
  const auto record = [&] {
    const uint64_t gained = std::max(present(lane, *key), before) - before;
    const Span span{Phase::kKeyLoad, kAllPartitions, start, Clock::now() - start, gained};
    if (gained > 0 || span.duration > std::chrono::milliseconds(1)) work.record(span);
  };
  try {
    lane.warm(key, how, work);
  } catch (const std::exception& error) {
    // A job does not wait for its key to warm, so nobody else may hear of this. A full card
    // also stops the job's steps, and the dispatcher reports that.
    const auto* ours = dynamic_cast<const Error*>(&error);
    if (ours == nullptr ||
        (ours->fault() != Fault::kCancelled && ours->fault() != Fault::kResource)) {
      log_warn("a key could not be brought into memory",
               {{"circuit", key->id.name()}, {"device", lane.name()}, {"reason", error.what()}});
    }
    record();
    throw;
  }
  record();
}

}  // namespace

std::vector<Lane*> choose_lanes(const Dispatcher& dispatcher, const OpenKey& key) {
  const std::vector<Lane*> live = dispatcher.lanes();
  if (live.empty()) fail(Fault::kDevice, "no device is left: ", dispatcher.problem());
  std::vector<Lane*> urgent;
  std::vector<Lane*> main;
  for (Lane* lane : live) {
    if (!lane->is_urgent()) {
      if (lane->needs(key).least.device_bytes <= lane->info().limit_bytes) main.push_back(lane);
    } else if (claim_of(key.id.kind) == kUrgent && holds_whole(*lane, key)) {
      urgent.push_back(lane);
    }
  }
  if (!urgent.empty()) return urgent;
  if (!main.empty()) return main;

  const Lane& first = *live.front();
  const uint64_t limit = dispatcher.describe()[first.device()].limit_bytes;
  const uint64_t needed = limit + (first.needs(key).least.device_bytes - first.info().limit_bytes);
  fail(Fault::kResource, key.id.name(), " needs a VRAM limit of at least ",
       (needed + kMiB - 1) / kMiB, "MiB (--vram-limit, or gpus.vram_limit), and ", first.name(),
       " has a limit of ", format_size(limit));
}

std::list<Dispatcher::Pending> start_warming(Dispatcher& dispatcher,
                                             const std::shared_ptr<Job>& job,
                                             const std::shared_ptr<OpenKey>& key,
                                             std::span<Lane* const> lanes, Lane::Warming how) {
  std::list<Dispatcher::Pending> warming;
  for (Lane* target : lanes) {
    const auto run = [key, how](size_t /*index*/, Lane& lane, Work& work) {
      warm_and_record(lane, key, how, work);
    };
    warming.emplace_back(dispatcher,
                         Tasks{.job = job, .lanes = {{target}}, .run = run, .yields = true});
  }
  return warming;
}

void wait_for_host_copy(std::span<Lane* const> lanes, const OpenKey& key, Work& work) {
  for (const Lane* lane : lanes) {
    for (;; std::this_thread::sleep_for(std::chrono::milliseconds(5))) {
      const std::vector<Lane::Holding> all = lane->holdings();
      const auto held = std::ranges::find(all, &key, [](auto& one) { return one.key.get(); });
      if (held == all.end() || !held->is_loading) break;
      work.progress("pinning the key", held->footprint.host_bytes, held->loan);
      work.checkpoint();
    }
  }
}

Tasks chore(Lane& lane, std::function<void(Lane&, Work&)> run) {
  return {
      .lanes = {{&lane}},
      .run = [run = std::move(run)](size_t /*index*/, Lane& mine, Work& work) { run(mine, work); }};
}

bool reclaim_host_memory(Dispatcher& dispatcher, uint64_t bytes, bool pressing) {
  Lane* holder = nullptr;
  std::shared_ptr<OpenKey> victim;
  for (Lane* lane : dispatcher.lanes()) {
    if (lane->is_urgent()) continue;
    for (const Lane::Holding& held : lane->holdings()) {
      if (held.loan == 0 || (held.key->users > 0 && !pressing)) continue;
      if (victim && victim->idle() >= held.key->idle()) continue;
      holder = lane;
      victim = held.key;
    }
  }
  if (holder == nullptr) return false;
  Dispatcher::Pending shrinking(dispatcher, chore(*holder, [victim, bytes](Lane& lane, Work& work) {
                                  lane.shrink(*victim, bytes, work);
                                }));
  try {
    shrinking.wait();
  } catch (const Error& error) {
    // A lost device gives its keys back by itself.
    if (error.fault() != Fault::kDevice) throw;
  }
  return true;
}

}  // namespace filprove::engine
