#include "telemetry/reports/json.h"

#include <unistd.h>

#include <algorithm>
#include <climits>
#include <cmath>
#include <nlohmann/json.hpp>

#include "telemetry/history/kept_requests.h"
#include "telemetry/trace.h"

namespace filprove::telemetry {
namespace {

using End = HistoryReader::End;

// Each point of a trend stands for an equal slice of time, by the first jobs in it.
constexpr int kTrendPoints = 150;
constexpr size_t kJobsInPoint = 200;
constexpr size_t kMaxSlowJobs = 100;

Json text_or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

Json or_null(std::optional<double> value) { return value ? Json(*value) : Json(); }

// In the order in which phases run.
Json phases_json(const Numbers& phases) {
  Json json = Json::object();
  for (const std::string_view name : kPhaseNames) {
    const auto found = phases.find(std::string(name));
    if (found != phases.end()) json[found->first] = found->second;
  }
  return json;
}

Json spans_json(std::span<const JobSpan> spans) {
  Json json = Json::array();
  for (const JobSpan& span : spans) {
    json.push_back({{"phase", phase_name(span.phase)},
                    {"device", span.device},
                    {"partition", span.partition == kAllPartitions ? Json() : Json(span.partition)},
                    {"start_ms", milliseconds(span.start.time_since_epoch())},
                    {"ms", milliseconds(span.duration)},
                    {"bytes", span.bytes}});
  }
  return json;
}

Json point_json(std::span<const Point> jobs) {
  std::vector<double> values;
  for (const Point& job : jobs) values.push_back(job.seconds);
  std::ranges::sort(values);
  const size_t tenth = (values.size() + 5) / 10;
  return {{"time", rfc3339(jobs[jobs.size() / 2].started)},
          {"seconds", median(values)},
          {"low_seconds", values[tenth]},
          {"high_seconds", values[values.size() - 1 - tenth]}};
}

}  // namespace

template <class Item>
Json as_json(const std::vector<Item>& items) {
  Json json = Json::array();
  for (const Item& item : items) json.push_back(as_json(item));
  return json;
}
template Json as_json(const std::vector<Entry>&);
template Json as_json(const std::vector<Changed>&);
template Json as_json(const std::vector<Regression>&);

JobReport::JobReport(HistoryReader& history, const std::filesystem::path& state_folder, Entry job)
    : entry(std::move(job)), request_kept(has_kept_request(state_folder, entry)) {
  const std::vector<Entry> usual = history.usual_for(entry);
  if (usual.empty()) return;
  std::vector<double> totals;
  for (const Entry& other : usual) totals.push_back(other.seconds);
  usual_jobs = usual.size();
  usual_seconds = median(totals);
  usual_phases = medians(usual, &Entry::phases);
  changes = changes_between(usual, {&entry, 1});
}

const std::string& host_name() {
  static const std::string name = [] {
    std::array<char, HOST_NAME_MAX + 1> text{};
    gethostname(text.data(), text.size() - 1);
    return std::string(text.data());
  }();
  return name;
}

Json as_json(const Entry& entry) {
  const Json margin = or_null(entry.margin());
  Json deadline;
  if (entry.allowed_seconds) {
    deadline = rfc3339(entry.started +
                       std::chrono::microseconds(std::llround(1e6 * *entry.allowed_seconds)));
  }
  return {{"number", entry.number},
          {"host", host_name()},
          {"job", entry.job},
          {"kind", entry.kind},
          {"circuit", text_or_null(entry.circuit)},
          {"caller", text_or_null(entry.caller)},
          {"miner", entry.miner == 0 ? Json() : Json(entry.miner)},
          {"sectors", entry.sectors},
          {"priority", entry.priority},
          {"outcome", entry.outcome},
          {"fault", text_or_null(entry.fault)},
          {"reason", text_or_null(entry.reason)},
          {"started", rfc3339(entry.started)},
          {"seconds", entry.seconds},
          {"working_seconds", entry.working_seconds},
          {"deadline", deadline},
          {"deadline_margin_seconds", entry.deadline_is_estimate ? Json() : margin},
          {"estimated_margin_seconds", entry.deadline_is_estimate ? margin : Json()},
          {"phases", phases_json(entry.phases)},
          {"device", text_or_null(entry.device)},
          {"cold", entry.cold},
          {"slow", entry.slow},
          {"build", entry.build()},
          {"conditions", entry.conditions}};
}

Json as_json(const JobReport& report) {
  Json json = as_json(report.entry);
  json["conditions_in_words"] = describe_conditions(report.entry.conditions);
  json["setup"] = report.entry.setup;
  json["request_kept"] = report.request_kept;
  json["usual"] = nullptr;
  if (report.usual_jobs > 0) {
    json["usual"] = {{"jobs", report.usual_jobs},
                     {"seconds", report.usual_seconds},
                     {"phases", phases_json(report.usual_phases)}};
  }
  json["changes"] = as_json(report.changes);
  json["spans"] = spans_json(report.entry.spans);
  return json;
}

Json as_json(const Changed& change) {
  return {{"name", change.name}, {"before", change.before}, {"after", change.after}};
}

Json as_json(const Regression& regression) {
  return {{"circuit", regression.circuit},
          {"device", regression.device},
          {"since", rfc3339(regression.since)},
          {"ended", regression.ended ? Json(rfc3339(*regression.ended)) : Json()},
          {"before_seconds", regression.seconds.before},
          {"after_seconds", regression.seconds.after},
          {"noise_seconds", regression.seconds.noise.value_or(0)},
          {"cause", regression.phase},
          {"cause_seconds", regression.phase_seconds},
          {"changes", as_json(regression.changes)},
          {"text", regression.sentence()}};
}

Json as_json(const Summary& summary) {
  Json json = {{"host", host_name()},
               {"measured_seconds", summary.measured_seconds},
               {"circuits", Json::array()},
               {"cards", Json::array()},
               {"speeds", Json::array()}};
  for (const auto& [name, work] : summary.work) {
    Json outcomes = Json::object();
    for (const std::string_view outcome : kOutcomes) outcomes[outcome] = 0;
    outcomes.update(work.outcomes);
    const bool has_proofs = work.outcomes.contains("done");
    json["circuits"].push_back(
        {{"circuit", name},
         {"outcomes", outcomes},
         {"median_seconds", has_proofs ? Json(work.median_seconds) : Json()},
         {"slowest_seconds", has_proofs ? Json(work.slowest_seconds) : Json()},
         {"least_margin", work.tightest_post ? as_json(*work.tightest_post) : Json()},
         {"sectors_per_day", or_null(work.sectors_per_day)},
         {"spare_sectors_per_day", or_null(work.spare_sectors_per_day)}});
  }
  for (const auto& [device, card] : summary.cards) {
    json["cards"].push_back(
        {{"device", device}, {"model", text_or_null(card.model)}, {"busy", card.busy}});
  }
  for (const Summary::Speed& speed : summary.speeds) {
    json["speeds"].push_back({{"circuit", speed.series.circuit},
                              {"device", speed.series.device},
                              {"model", text_or_null(speed.model)},
                              {"proofs", speed.proofs},
                              {"working_seconds", speed.working_seconds},
                              {"phases", phases_json(speed.phases)}});
  }
  return json;
}

Json trend_json(HistoryReader& history, const Series& series, Period period) {
  Json points = Json::array();
  const std::vector<Point> first = history.points(series, period, 1, End::kEarliest);
  const std::vector<Point> last = history.points(series, period, 1, End::kLatest);
  if (!first.empty() && !last.empty()) {
    period.from = first[0].started;
    const auto slice =
        ((last[0].started - period.from) / kTrendPoints) + std::chrono::microseconds(1);
    for (WallTime from = period.from; from <= last[0].started; from += slice) {
      const auto jobs = history.points(series, {from, from + slice}, kJobsInPoint, End::kEarliest);
      if (!jobs.empty()) points.push_back(point_json(jobs));
    }
  }
  Json changes = Json::array();
  for (const SetupChange& change : history.setup_changes(period)) {
    if (change.changes.empty()) continue;
    changes.push_back({{"time", rfc3339(change.at)}, {"changes", as_json(change.changes)}});
  }
  std::vector<Regression> regressions = history.regressions(period);
  std::erase_if(regressions, [&](const Regression& regression) {
    return regression.circuit != series.circuit || regression.device != series.device;
  });
  return {{"circuit", series.circuit},
          {"device", series.device},
          {"points", std::move(points)},
          {"slow_jobs", as_json(history.slow_entries(series, period, kMaxSlowJobs))},
          {"setup_changes", std::move(changes)},
          {"regressions", as_json(regressions)}};
}

std::string trace_of(const Entry& entry) { return chrome_trace(entry.spans, entry.started); }

}  // namespace filprove::telemetry
