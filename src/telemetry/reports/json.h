// The history as JSON, for `jobs --json` and the status listener. docs/commands.md has the fields.
#pragma once

#include <filesystem>
#include <nlohmann/json_fwd.hpp>

#include "telemetry/history/reader.h"

namespace filprove::telemetry {

using Json = nlohmann::ordered_json;

// A job among those before it.
struct JobReport {
  JobReport(HistoryReader& history, const std::filesystem::path& state_folder, Entry job);

  Entry entry;
  bool request_kept = false;
  // Medians of the usual jobs, and what sets this one apart from them. Empty if there are none.
  size_t usual_jobs = 0;
  double usual_seconds = 0;
  Numbers usual_phases;
  std::vector<Changed> changes;
};

Json as_json(const Entry& entry);
Json as_json(const JobReport& report);
Json as_json(const Changed& change);
Json as_json(const Regression& regression);
Json as_json(const Summary& summary);

template <class Item>
Json as_json(const std::vector<Item>& items);

// Proof times of a series over a period, in a bounded number of points, with the slow jobs, the
// changes of setup and the regressions.
Json trend_json(HistoryReader& history, const Series& series, Period period);

// The name of this machine.
const std::string& host_name();

// The job's spans for Perfetto, on the wall clock.
std::string trace_of(const Entry& entry);

}  // namespace filprove::telemetry
