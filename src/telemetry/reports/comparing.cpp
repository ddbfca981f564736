#include "telemetry/reports/comparing.h"

#include <algorithm>

namespace filprove::telemetry {
namespace {

using End = HistoryReader::End;

constexpr std::chrono::microseconds kTick{1};

// Since when the jobs just before `time` have had their setup and their level; min() for always.
WallTime stretch_start(HistoryReader& history, const Series& series, WallTime time) {
  const std::vector<Point> last = history.points(series, {.to = time}, 1, End::kLatest);
  if (last.empty()) return WallTime::min();
  const std::optional<WallTime> other = history.last_with_other_setup(series, time, last[0].setup);
  return std::max(history.level_start(series, last[0].started + kTick),
                  other ? *other + kTick : WallTime::min());
}

WallTime default_line(HistoryReader& history, const Series& series) {
  const auto has_jobs_before = [&](WallTime time) {
    return !history.points(series, {.to = time}, 1, End::kLatest).empty();
  };
  const WallTime change = stretch_start(history, series, WallTime::max());
  const std::vector<Point> latest = history.points(series, {}, 2 * kMaxComparedJobs, End::kLatest);
  if (has_jobs_before(change) || latest.empty()) return change;
  const WallTime day_before = latest.back().started - std::chrono::days(1);
  return has_jobs_before(day_before) ? day_before : latest[latest.size() / 2].started;
}

}  // namespace

Side Side::parse(std::string_view text, WallTime now) {
  const size_t dots = text.find("..");
  if (dots == text.npos) return {.build = std::string(text)};
  return {Period::parse(text.substr(0, dots), text.substr(dots + 2), now)};
}

std::optional<SeriesComparison> compare_series(HistoryReader& history, const Series& series,
                                               const std::optional<Side>& before,
                                               const std::optional<Side>& after, double threshold) {
  const auto jobs_of = [&](const Side& side) {
    return history.entries(series, side.period, kMaxComparedJobs, End::kLatest, side.build);
  };
  SeriesComparison result{series};
  if (before) {
    result.before = jobs_of(*before);
    if (result.before.empty()) return std::nullopt;
    result.after = jobs_of(after.value_or(Side{{.from = result.before.back().started + kTick}}));
  } else {
    const Side later = after ? *after : Side{{.from = default_line(history, series)}};
    const auto first = history.entries(series, later.period, 1, End::kEarliest, later.build);
    if (first.empty()) return std::nullopt;
    const WallTime line = first.front().started;
    result.before = jobs_of({{stretch_start(history, series, line), line}});
    result.after = jobs_of(later);
  }
  if (result.before.empty() || result.after.empty()) return std::nullopt;
  result.difference = difference_between(result.before, result.after, threshold);
  if (!result.difference.times.total.noise) {  // one proof says nothing about the scatter
    result.difference.times.verdict = Verdict::kSame;
    for (PhaseChange& phase : result.difference.times.phases) phase.verdict = Verdict::kSame;
  }
  return result;
}

}  // namespace filprove::telemetry
