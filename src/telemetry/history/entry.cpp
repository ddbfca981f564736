#include "telemetry/history/entry.h"

#include <absl/strings/str_join.h>

#include <algorithm>

#include "telemetry/job_record.h"
#include "telemetry/post_ledger.h"

namespace filprove::telemetry {
namespace {

// Every job looks its key up. It was a cold start if that took more than both of these.
constexpr std::chrono::milliseconds kLongestLookup{10};
constexpr double kLookupShare = 0.05;

constexpr size_t kMaxIdBytes = 1024;
constexpr size_t kMaxReasonBytes = 2048;

std::string device_of(const JobRecord& record) {
  std::vector<std::string> devices;
  for (const auto& [device, time] : card_seconds(record.spans)) devices.push_back(device);
  return absl::StrJoin(devices, "+");
}

void set_origin(Entry& entry, const JobRecord& record) {
  entry.caller = record.origin.caller.substr(0, kMaxIdBytes);
  entry.miner = record.origin.miner;
  entry.sectors = record.origin.sectors;
  // A request that did not parse still tells this much.
  if (entry.sectors.empty() && record.error) entry.sectors = record.error->sectors();
  if (record.request) {
    if (entry.miner == 0) entry.miner = record.request->miner_id;
    if (entry.sectors.empty() && !entry.is_post()) entry.sectors = {record.request->sector_number};
  }
  if (const std::optional<Allowance> allowance = allowance_of(record)) {
    entry.allowed_seconds = seconds(allowance->time);
    entry.deadline_is_estimate = allowance->is_estimate;
  }
}

Numbers key_conditions(const JobRecord& record, const std::string& device) {
  if (record.key.bytes == 0) return {};
  const auto copies = static_cast<double>(1 + std::ranges::count(device, '+'));
  const auto share = [&](uint64_t bytes) {
    return std::min(1.0, static_cast<double>(bytes) / static_cast<double>(record.key.bytes));
  };
  Numbers conditions = {{condition::kDerivedKey, record.used_derived_key ? 1 : 0},
                        {condition::kKeyInMemory, share(record.key.host_bytes)}};
  if (device.starts_with("gpu")) {
    conditions[condition::kKeyOnDevice] = share(record.key.device_bytes / copies);
  }
  return conditions;
}

}  // namespace

std::string Entry::build() const {
  const auto found = setup.find("build");
  return found == setup.end() ? "" : found->second;
}

bool Entry::is_post() const {
  return std::ranges::any_of(filecoin::all_kinds(), [&](const filecoin::KindNames& names) {
    return names.is_post && names.id == kind;
  });
}

std::optional<double> Entry::margin() const {
  if (!allowed_seconds || outcome == kInterrupted) return std::nullopt;
  return *allowed_seconds - seconds;
}

Numbers card_seconds(std::span<const JobSpan> spans) {
  std::map<std::string, std::vector<JobSpan>> by_device;
  for (const JobSpan& span : spans) {
    if (span.device == kHost) continue;
    // The urgent lane "gpu0-urgent" belongs to the device "gpu0".
    by_device[span.device.substr(0, span.device.find('-'))].push_back(span);
  }
  Numbers times;
  for (const auto& [device, some] : by_device) times[device] = seconds(covered(some));
  return times;
}

Entry entry_of(const JobRecord& record) {
  Entry entry{.job = record.job.substr(0, kMaxIdBytes),
              .kind = std::string(filecoin::names_of(record.kind).id),
              .circuit = record.circuit ? record.circuit->name() : "",
              .priority = std::string(record.priority),
              .outcome = std::string(ending_name(record.ending)),
              .started = wall_time(record.started_at),
              .seconds = seconds(record.total),
              .device = device_of(record),
              .spans = record.spans};
  if (record.error) {
    entry.fault = fault_name(record.error->fault());
    entry.reason = std::string_view(record.error->what()).substr(0, kMaxReasonBytes);
  }
  entry.conditions = key_conditions(record, entry.device);
  set_origin(entry, record);

  std::vector<JobSpan> working;
  for (JobSpan& span : entry.spans) {
    const auto [phase, is_new] = entry.phases.emplace(phase_name(span.phase), 0);
    if (is_new) phase->second = seconds(covered(record.spans, {span.phase}));
    span.start -= record.start.time_since_epoch();
    if (span.phase != Phase::kQueue && span.phase != Phase::kKeyLoad) working.push_back(span);
  }
  entry.working_seconds = seconds(covered(working));
  const Clock::duration key_time = record.key_time();
  entry.cold =
      key_time > kLongestLookup && seconds(key_time) > kLookupShare * entry.working_seconds;
  return entry;
}

}  // namespace filprove::telemetry
