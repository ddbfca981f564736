#include "telemetry/reports/questions.h"

#include <SQLiteCpp/Exception.h>
#include <absl/strings/ascii.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include "base/bytes.h"
#include "base/error.h"
#include "base/text.h"
#include "filecoin/circuit_id.h"
#include "filecoin/spelling.h"

namespace filprove::telemetry {
namespace {

std::string text_of(const Question& question, const std::string& name) {
  const auto found = question.parameters.find(name);
  return found == question.parameters.end() ? "" : found->second;
}

std::optional<int64_t> number_of(const Question& question, const std::string& name) {
  const std::string digits = text_of(question, name);
  if (digits.empty()) return std::nullopt;
  const auto value = whole_number<int64_t>(digits);
  if (!value || *value < 0) fail(Fault::kUsage, name, " must be a whole number");
  return value;
}

// By any of the names that the commands, the status and the metrics give it.
std::string kind_named(const std::string& text) {
  using filecoin::Kind;
  const std::string name = absl::AsciiStrToLower(text);
  for (const Kind kind :
       {Kind::kPorep, Kind::kSnap, Kind::kWindowPost, Kind::kWinningPost, Kind::kTrees}) {
    const filecoin::KindNames& names = filecoin::names_of(kind);
    if (name == names.id || name == names.queue || name == names.metric ||
        name == absl::AsciiStrToLower(names.title)) {
      return std::string(names.id);
    }
  }
  fail(Fault::kUsage, "'", text,
       "' is not a kind of job; use porep, snap, wpost, winning or trees");
}

JobFilter filter_of(const Question& question) {
  const auto text = [&](const char* name) { return text_of(question, name); };
  JobFilter filter{.period = Period::parse(text("since"), text("until"), wall_now()),
                   .text = text("search"),
                   .outcome = text("outcome"),
                   .sector = number_of(question, "sector"),
                   .only_slow = number_of(question, "slow").value_or(0) != 0,
                   .limit = static_cast<size_t>(number_of(question, "limit").value_or(20)),
                   .offset = static_cast<size_t>(number_of(question, "offset").value_or(0))};
  if (!filter.outcome.empty() && std::ranges::count(kOutcomes, filter.outcome) == 0) {
    fail(Fault::kUsage, "'", filter.outcome,
         "' is not an outcome; use done, failed, cancelled, timed_out, refused or interrupted");
  }
  if (!text("circuit").empty()) filter.circuit = filecoin::CircuitId::parse(text("circuit")).name();
  if (!text("kind").empty()) filter.kind = kind_named(text("kind"));
  if (!text("longer_than").empty())
    filter.least_seconds = seconds(parse_duration(text("longer_than")));
  try {
    if (!text("miner").empty()) filter.miner = filecoin::parse_miner(text("miner"), "the miner");
  } catch (const Error& error) {
    fail(Fault::kUsage, error.what());
  }
  return filter;
}

Json list_jobs(HistoryReader& history, const Question& question) {
  const JobFilter filter = filter_of(question);
  std::set<std::string> circuits;
  for (const Series& series : history.all_series()) circuits.insert(series.circuit);
  Json json = {{"now", rfc3339(wall_now())}, {"jobs", as_json(history.list(filter))}};
  for (const Json& job : json["jobs"]) {
    if (job["circuit"].is_string()) circuits.insert(job["circuit"].get<std::string>());
  }
  json["circuits"] = circuits;
  if (number_of(question, "count").value_or(0) != 0) json["count"] = history.count(filter);
  return json;
}

// Without a choice: that of the latest regression that is not over, or else the first.
Json show_trend(HistoryReader& history, const Question& question) {
  const Period period = filter_of(question).period;
  const std::vector<Series> all = history.all_series();
  Json names = Json::array();
  for (const auto& [id, circuit, device] : all) {
    names.push_back({{"id", id}, {"circuit", circuit}, {"device", device}});
  }
  const auto named = [&](const std::string& circuit, const std::string& device) {
    return std::ranges::find_if(all, [&](const Series& series) {
      return series.circuit == circuit && series.device == device;
    });
  };
  auto chosen = std::ranges::find(all, number_of(question, "series").value_or(0), &Series::id);
  if (chosen == all.end())
    chosen = named(text_of(question, "circuit"), text_of(question, "device"));
  for (const Regression& found : history.regressions(period)) {
    if (chosen == all.end() && !found.ended) chosen = named(found.circuit, found.device);
  }
  if (chosen == all.end()) chosen = all.begin();
  return {{"series", std::move(names)},
          {"trend", all.empty() ? Json() : trend_json(history, *chosen, period)}};
}

}  // namespace

Entry find_job(HistoryReader& history, const Question& question) {
  const std::optional<int64_t> number = number_of(question, "number");
  const std::string id = text_of(question, "id");
  const std::string at = text_of(question, "at");
  std::optional<Entry> entry;
  if (number) {
    entry = history.find(*number);
  } else {
    entry = at.empty() ? history.find(id) : history.find(id, parse_wall_time(at, wall_now()));
  }
  if (entry) return std::move(*entry);
  fail(Fault::kInput, "the history has no finished job with the ",
       number ? concat("number ", *number) : concat("id '", id, "'"));
}

void check(const Question& question) { filter_of(question); }

Json answer(const Question& question, const std::filesystem::path& state_folder) try {
  const std::string& path = question.path;
  HistoryReader history(state_folder);
  if (path == "/jobs") return list_jobs(history, question);
  if (path == "/job") return as_json(JobReport(history, state_folder, find_job(history, question)));
  if (path == "/job/trace") return Json::parse(trace_of(find_job(history, question)));
  if (path == "/summary") return as_json(history.summary(filter_of(question).period, wall_now()));
  if (path == "/trend") return show_trend(history, question);
  fail(Fault::kInput, "there is no such page");
} catch (const SQLite::Exception& error) {
  fail(Fault::kMachine, "cannot read the history ", history_file(state_folder).string(), ": ",
       error.what());
}

}  // namespace filprove::telemetry
