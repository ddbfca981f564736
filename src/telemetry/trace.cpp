#include "telemetry/trace.h"

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>

namespace filprove::telemetry {

std::string chrome_trace(std::span<const JobSpan> spans, std::optional<WallTime> started) {
  using nlohmann::json;
  const auto origin = static_cast<double>(started.value_or(WallTime()).time_since_epoch().count());
  std::vector<const JobSpan*> ordered;
  for (const JobSpan& span : spans) ordered.push_back(&span);
  std::ranges::stable_sort(ordered, {}, [](const JobSpan* span) { return span->start; });

  struct Process {
    size_t id;
    std::vector<Clock::time_point> row_ends;
  };
  std::map<std::string, Process> processes;
  json events = json::array();
  for (const JobSpan* span : ordered) {
    const auto [entry, is_new] = processes.try_emplace(span->device, processes.size() + 1);
    auto& [id, row_ends] = entry->second;
    if (is_new) {
      events.push_back(
          {{"ph", "M"}, {"name", "process_name"}, {"pid", id}, {"args", {{"name", span->device}}}});
    }
    // Viewers drop spans of one row that overlap without nesting.
    auto row = std::ranges::find_if(row_ends, [&](auto end) { return end <= span->start; });
    if (row == row_ends.end()) row = row_ends.emplace(row);
    *row = span->start + span->duration;

    json details = {{"job", span->job}, {"bytes", span->bytes}};
    if (span->partition != kAllPartitions) details["partition"] = span->partition;
    events.push_back({{"ph", "X"},
                      {"name", phase_name(span->phase)},
                      {"cat", "phase"},
                      {"pid", id},
                      {"tid", (id * 1000) + static_cast<size_t>(row - row_ends.begin())},
                      {"ts", origin + (1000 * milliseconds(span->start - ordered.front()->start))},
                      {"dur", 1000 * milliseconds(span->duration)},
                      {"args", std::move(details)}});
  }
  json trace = {{"displayTimeUnit", "ms"}, {"traceEvents", std::move(events)}};
  if (started) trace["otherData"] = {{"started", rfc3339(*started)}};
  return trace.dump(-1, ' ', false, json::error_handler_t::replace) + '\n';
}

}  // namespace filprove::telemetry
