#include "frontends/status_json.h"

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "base/log.h"
#include "engine/engine.h"
#include "frontends/metrics.h"
#include "telemetry/build_info.h"
#include "telemetry/history/recorder.h"
#include "telemetry/reports/json.h"

namespace filprove::frontends {
namespace {

using engine::seconds;
using engine::Status;
using nlohmann::json;

std::string dump(const json& value) {
  return value.dump(-1, ' ', false, json::error_handler_t::replace);
}

std::string_view kind_name(filecoin::Kind kind) { return filecoin::names_of(kind).queue; }

json or_null(bool present, json value) { return present ? std::move(value) : json(); }

json text_or_null(const std::string& text) { return or_null(!text.empty(), text); }

json absolute_or_null(const std::filesystem::path& path) {
  std::error_code unknown;
  return text_or_null(absolute(path, unknown).string());
}

std::string wall_text(Clock::time_point time) {
  const auto wall = std::chrono::system_clock::now();
  return telemetry::rfc3339(telemetry::wall_time(wall - (Clock::now() - time)));
}

json partition_or_null(int partition) { return or_null(partition != kAllPartitions, partition); }

size_t partitions_in(const Status& status, engine::PartitionState state) {
  size_t count = 0;
  for (const engine::JobStatus& job : status.jobs) {
    count += std::ranges::count(job.partitions, state, &engine::PartitionStatus::state);
  }
  return count;
}

json pipelines(const Status& status) {
  using State = engine::PartitionState;
  static constexpr std::array kStates = {"pending", "synthesizing", "synth_done", "gpu", "done"};
  json list = json::array();
  for (const engine::JobStatus& job : status.jobs) {
    if (filecoin::names_of(job.kind).is_post || job.partitions.empty()) continue;
    json partitions = json::array();
    for (const auto& [state, witness_time, device_time] : job.partitions) {
      const auto ms = [](Clock::duration time) { return time / std::chrono::milliseconds(1); };
      partitions.push_back({{"index", partitions.size()},
                            {"state", kStates.at(static_cast<size_t>(state))},
                            {"synth_ms", or_null(state >= State::kSynthesized, ms(witness_time))},
                            {"gpu_ms", or_null(state == State::kDone, ms(device_time))}});
    }
    list.push_back({{"job_id", job.id},
                    {"proof_kind", kind_name(job.kind)},
                    {"started_secs_ago", seconds(job.age)},
                    {"total_partitions", job.partitions.size()},
                    {"partitions_done", std::ranges::count(job.partitions, State::kDone,
                                                           &engine::PartitionStatus::state)},
                    {"partitions", std::move(partitions)}});
  }
  return list;
}

json gpu_workers(const Status& status) {
  json list = json::array();
  for (const engine::DeviceStatus& device : status.devices) {
    for (const engine::LaneStatus& lane : device.lanes) {
      const bool busy = !lane.job.empty();
      list.push_back({{"worker_id", list.size()},
                      {"gpu_ordinal", device.ordinal},
                      {"state", busy ? "proving" : "idle"},
                      {"current_job", or_null(busy, lane.job)},
                      {"current_partition", partition_or_null(lane.partition)},
                      {"busy_secs", or_null(busy, seconds(lane.busy))}});
    }
  }
  return list;
}

json allocations(const Status& status) {
  json list = json::array();
  for (const engine::KeyStatus& key : status.keys) {
    if (!key.idle) continue;
    list.push_back({{"circuit_id", key.circuit.name()},
                    {"bytes", key.device_bytes + key.host_bytes},
                    {"last_used_secs_ago", seconds(*key.idle)},
                    {"evictable", key.users == 0}});
  }
  return {{"srs", std::move(list)}, {"pce", json::array()}};
}

json counters(const Status& status) {
  const engine::Counts total = status.total();
  json all = {{"total_completed", total.completed},          {"total_failed", total.failed},
              {"total_cancelled", total.cancelled},          {"total_refused", total.refused},
              {"total_timed_out", total.timed_out},          {"queue_depth", total.pending},
              {"dropped_log_records", dropped_log_records()}};
  for (const auto& [kind, counts] : status.counts) {
    all["completed_by_kind"][kind_name(kind)] = counts.completed;
    all["failed_by_kind"][kind_name(kind)] = counts.failed;
  }
  return all;
}

json memory(const engine::MemoryStatus& memory) {
  const uint64_t used = memory.used_bytes();
  return {{"total_bytes", memory.budget_bytes},
          {"used_bytes", used},
          {"available_bytes", memory.budget_bytes - std::min(used, memory.budget_bytes)},
          {"post_reserve_bytes", memory.post_reserve_bytes},
          {"request_bytes", memory.request_bytes},
          {"work_bytes", memory.work_bytes},
          {"key_bytes", memory.key_bytes}};
}

json entry(const engine::JobStatus& job) {
  return {{"job_id", job.id},
          {"proof_kind", kind_name(job.kind)},
          {"circuit_id", job.circuit ? json(job.circuit->name()) : json()},
          {"priority", engine::priority_name(job.priority)},
          {"stage", engine::stage_name(job.stage)},
          {"waiting_for", text_or_null(job.waiting_for)},
          {"age_secs", seconds(job.age)},
          {"steps", job.steps},
          {"steps_done", job.steps_done},
          {"state", job.state.empty() ? engine::stage_name(job.stage) : job.state},
          {"reason", text_or_null(job.reason)},
          {"caller", text_or_null(job.origin.caller)},
          {"miner", or_null(job.origin.miner != 0, job.origin.miner)},
          {"sector_count", job.origin.sectors.size()}};
}

json entry(const engine::CallStatus& call) {
  return {{"job_id", call.id},
          {"proof_kind", kind_name(call.kind)},
          {"age_secs", seconds(call.age)},
          {"reason", call.reason}};
}

json entry(const engine::Requirement& requirement) {
  return {{"circuit_id", requirement.circuit.name()},
          {"problem", text_or_null(requirement.problem)}};
}

json entry(const engine::LinkStatus& link) {
  return {{"name", link.name},
          {"registered", link.is_registered},
          {"last_call_secs_ago",
           link.last_call ? json(seconds(Clock::now() - *link.last_call)) : json()},
          {"silent_storage", link.silent_storage},
          {"problem", text_or_null(link.problem)}};
}

json post_results(const Metrics& metrics) {
  json list = json::array();
  for (const auto& [kind, tally] : metrics.post_tallies()) {
    for (size_t result = 0; result < tally.results.size(); ++result) {
      const auto& [total, last] = tally.results.at(result);
      if (!last) continue;
      list.push_back({{"proof_kind", kind_name(kind)},
                      {"result", telemetry::kPostResults.at(result)},
                      {"count", total},
                      {"secs_ago", seconds(Clock::now() - *last)}});
    }
  }
  return list;
}

json entry(const engine::DeviceStatus& device) {
  json lanes = json::array();
  for (const engine::LaneStatus& lane : device.lanes) {
    lanes.push_back({{"name", lane.name},
                     {"job_id", text_or_null(lane.job)},
                     {"partition", partition_or_null(lane.partition)},
                     {"busy_secs", or_null(!lane.job.empty(), seconds(lane.busy))}});
  }
  return {{"name", device.name},
          {"ordinal", device.ordinal},
          {"pci_address", text_or_null(device.pci_address)},
          {"uuid", text_or_null(device.uuid)},
          {"is_gpu", device.is_gpu},
          {"problem", text_or_null(device.problem)},
          {"total_bytes", device.total_bytes},
          {"free_bytes", device.free_bytes},
          {"limit_bytes", device.limit_bytes},
          {"used_bytes", device.used_bytes},
          {"peak_bytes", device.peak_bytes},
          {"tuning", text_or_null(device.tuning)},
          {"lanes", std::move(lanes)}};
}

json entry(const engine::KeyStatus& key) {
  return {{"circuit_id", key.circuit.name()},
          {"state", state_name(key.state)},
          {"problem", text_or_null(key.problem)},
          {"tier", engine::tier_name(key.tier)},
          {"derived", key.derived},
          {"file_bytes", key.file_bytes},
          {"device_bytes", key.device_bytes},
          {"host_bytes", key.host_bytes},
          {"users", key.users},
          {"required", key.is_required},
          {"idle_secs", key.idle ? json(seconds(*key.idle)) : json()}};
}

json entry(const keys::DerivationStatus& derivation) {
  return {{"circuit_id", derivation.circuit.name()},
          {"state", derivation.state_name()},
          {"percent", derivation.percent},
          {"problem", text_or_null(derivation.problem)}};
}

json entry(const engine::Failure& failure) {
  return {{"job_id", failure.job},
          {"proof_kind", kind_name(failure.kind)},
          {"fault", telemetry::fault_name(failure.fault)},
          {"reason", failure.reason},
          {"secs_ago", seconds(Clock::now() - failure.when)},
          {"time", wall_text(failure.when)}};
}

json history(const telemetry::RecorderStatus& status) {
  return {{"problem", text_or_null(status.problem)},
          {"recorded_jobs", status.recorded_jobs},
          {"dropped_jobs", status.dropped_jobs},
          {"dropped_requests", status.dropped_requests},
          {"cpu_seconds", status.cpu_seconds},
          {"regressions", json(telemetry::as_json(status.regressions))}};
}

template <class Item>
json entries(const std::vector<Item>& items) {
  json list = json::array();
  for (const Item& item : items) list.push_back(entry(item));
  return list;
}

}  // namespace

std::string status_json(const FrontendContext& context, const std::vector<std::string>& fleet) {
  const Status status = context.engine.status();
  const telemetry::Recorder* recorder = context.recorder;
  using State = engine::PartitionState;
  const size_t synthesizing = partitions_in(status, State::kSynthesizing);
  const size_t with_witness =
      partitions_in(status, State::kSynthesized) + partitions_in(status, State::kOnDevice);
  const std::string unready = status.unready();
  return dump({{"version", telemetry::version()},
               {"commit", telemetry::commit()},
               {"host", telemetry::host_name()},
               {"state_folder", absolute_or_null(context.state_folder)},
               {"key_folder", absolute_or_null(context.key_folder)},
               {"fleet", fleet},
               {"state", status.state()},
               {"ready", unready.empty()},
               {"unready_reason", text_or_null(unready)},
               {"waiting_calls", status.total().waiting},
               {"uptime_secs", seconds(status.uptime)},
               {"memory", memory(status.memory)},
               {"synthesis",
                {{"max_concurrent", status.witness_slots},
                 {"active", std::ranges::count(status.jobs, engine::Stage::kWitness,
                                               &engine::JobStatus::stage)}}},
               {"pipelines", pipelines(status)},
               {"gpu_workers", gpu_workers(status)},
               {"allocations", allocations(status)},
               {"counters", counters(status)},
               {"buffers",
                {{"synth_in_flight", synthesizing},
                 {"provers_in_flight", with_witness},
                 {"aux_in_flight", with_witness},
                 {"shells_in_flight", 0},
                 {"pending_handles", 0}}},
               {"history", recorder != nullptr ? history(recorder->status()) : json()},
               {"queue", entries(status.jobs)},
               {"calls", entries(status.calls)},
               {"required", entries(status.required)},
               {"links", entries(status.links)},
               {"post", post_results(context.metrics)},
               {"devices", entries(status.devices)},
               {"keys", entries(status.keys)},
               {"derivations", entries(status.derivations)},
               {"failures", entries(status.failures)}});
}

std::string timeline_json(const telemetry::TimelinePage& page, Clock::time_point origin) {
  json spans = json::array();
  for (const engine::JobSpan& span : page.spans) {
    spans.push_back({{"phase", phase_name(span.phase)},
                     {"job", span.job},
                     {"device", span.device},
                     {"partition", partition_or_null(span.partition)},
                     {"start_ms", engine::milliseconds(span.start - origin)},
                     {"time", wall_text(span.start + span.duration / 2)},
                     {"ms", engine::milliseconds(span.duration)},
                     {"bytes", span.bytes}});
  }
  return dump({{"now_ms", engine::milliseconds(Clock::now() - origin)},
               {"next", page.next},
               {"run", engine::milliseconds(origin.time_since_epoch())},
               {"spans", std::move(spans)}});
}

}  // namespace filprove::frontends
