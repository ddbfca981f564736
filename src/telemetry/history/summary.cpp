// HistoryReader::summary. It reads only indexes and narrow tables, to be quick over months of jobs.
#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>

#include <algorithm>

#include "telemetry/history/database.h"

namespace filprove::telemetry {
namespace {

constexpr double kDaySeconds = 86'400;
constexpr size_t kSpeedProofs = 200;

// A map for the few names that many rows share.
template <class Value>
using ByName = std::map<std::string, Value, std::less<>>;

template <class Value>
Value& slot(ByName<Value>& values, const SQLite::Column& name) {
  const std::string_view text = name.getText();
  const auto found = values.find(text);
  return found != values.end() ? found->second : values[std::string(text)];
}

struct Tally {
  ByName<uint64_t> outcomes;
  std::vector<double> times;  // of the proofs
  uint64_t measured_proofs = 0;
  double card_seconds = 0;
};

ByName<Tally> count_jobs(Database& database, Period period, WallTime measured_from) {
  ByName<Tally> tallies;
  auto rows = database.query(
      concat("SELECT iif(circuit = '', kind, circuit), nullif(outcome, 'done'), seconds, started "
             "FROM jobs INDEXED BY jobs_by_time WHERE started >= ?1 AND started < ?2 AND ",
             kHasEnded),
      period.from, period.to);
  while (rows.executeStep()) {
    Tally& tally = slot(tallies, rows.getColumn(0));
    if (!rows.isColumnNull(1)) {
      ++slot(tally.outcomes, rows.getColumn(1));
      continue;
    }
    tally.times.push_back(rows.getColumn(2).getDouble());
    if (time_in(rows.getColumn(3)) >= measured_from) ++tally.measured_proofs;
  }
  return tallies;
}

// Gives each device's seconds, and adds them to the tallies.
ByName<double> sum_card_times(Database& database, Period period, ByName<Tally>& tallies) {
  ByName<double> busy;
  auto rows = database.query(
      "SELECT device, work, seconds FROM card_times WHERE started >= ?1 AND started < ?2",
      period.from, period.to);
  while (rows.executeStep()) {
    const double time = rows.getColumn(2).getDouble();
    slot(busy, rows.getColumn(0)) += time;
    slot(tallies, rows.getColumn(1)).card_seconds += time;
  }
  return busy;
}

// "gpu0+gpu1" gives both models, joined likewise. Empty unless all are known.
std::string model_of(const std::string& devices, const Setup& setup) {
  std::vector<std::string> models = absl::StrSplit(devices, '+');
  for (std::string& name : models) {
    if (!setup.contains(name)) return "";
    name = setup.at(name);
  }
  return absl::StrJoin(models, "+");
}

// Lists the cards of the latest setup and any others that worked, and gives the idle seconds a day
// of the former. If none of those has worked, the times of the others say nothing about them.
double add_cards(Summary& summary, const Setup& setup, const ByName<double>& busy) {
  for (const auto& [device, time] : busy) {
    summary.cards[device].busy = std::min(1.0, time / summary.measured_seconds);
  }
  double idle = 0;
  bool has_worked = false;
  for (const auto& [name, model] : setup) {
    if (name != "cpu" && (!name.starts_with("gpu") || name.starts_with("gpus."))) continue;
    summary.cards[name].model = model;
    idle += kDaySeconds * (1 - summary.cards[name].busy);
    has_worked = has_worked || busy.contains(name);
  }
  return has_worked ? idle : 0;
}

}  // namespace

Summary HistoryReader::summary(Period period, WallTime now) {
  Summary summary;
  const WallTime first(
      std::chrono::microseconds(database().run("SELECT min(started) FROM card_times")));
  const WallTime end = std::min(period.to, now);
  const Period measured{first == WallTime() ? end : std::max(period.from, first), end};
  summary.measured_seconds = std::max(0.0, seconds(measured.to - measured.from));

  ByName<Tally> tallies = count_jobs(database(), period, measured.from);
  const double idle_seconds = add_cards(
      summary, setup_of(database().run("SELECT setup FROM setup_changes ORDER BY at DESC LIMIT 1")),
      sum_card_times(database(), measured, tallies));
  const double tree_seconds = tallies.contains("trees") ? tallies["trees"].card_seconds : 0;
  for (const auto& [name, tally] : tallies) {
    Summary::Work& work = summary.work[name];
    work.outcomes = {tally.outcomes.begin(), tally.outcomes.end()};
    work.tightest_post = find(database().run(
        "SELECT job FROM posts INDEXED BY posts_by_margin WHERE work = ?1 AND margin IS NOT NULL "
        "AND started >= ?2 AND started < ?3 ORDER BY margin LIMIT 1",
        name, period.from, period.to));
    if (tally.times.empty()) continue;
    work.outcomes["done"] = tally.times.size();
    work.median_seconds = median(tally.times);
    work.slowest_seconds = std::ranges::max(tally.times);

    const bool is_porep = name.starts_with("porep-");
    if (!is_porep && !name.starts_with("snap-")) continue;
    if (tally.measured_proofs == 0 || tally.card_seconds <= 0) continue;
    const auto sectors = static_cast<double>(tally.measured_proofs);
    work.sectors_per_day = sectors * kDaySeconds / summary.measured_seconds;
    work.spare_sectors_per_day =
        idle_seconds * sectors / (tally.card_seconds + (is_porep ? tree_seconds : 0));
  }

  for (const Series& series : all_series()) {
    const std::vector<Entry> latest = entries(series, period, kSpeedProofs, End::kLatest);
    if (latest.empty()) continue;
    std::vector<double> times;
    for (const Entry& entry : latest) times.push_back(entry.working_seconds);
    summary.speeds.push_back({series, model_of(series.device, latest.back().setup), latest.size(),
                              median(times), medians(latest, &Entry::phases)});
  }
  return summary;
}

}  // namespace filprove::telemetry
