// Wall-clock times, as the history stores them and as people write them.
#pragma once

#include <chrono>
#include <string>
#include <string_view>

namespace filprove::telemetry {

using WallTime = std::chrono::sys_time<std::chrono::microseconds>;

inline WallTime wall_time(std::chrono::system_clock::time_point time) {
  return std::chrono::floor<std::chrono::microseconds>(time);
}
inline WallTime wall_now() { return wall_time(std::chrono::system_clock::now()); }

// "2026-03-01T22:15:07.250000Z".
std::string rfc3339(WallTime time);
// "2026-03-01 23:15:07", in the local time zone.
std::string local_time(WallTime time);

// A date, with or without a time of day and a zone ("2026-03-01", "2026-03-01 23:15", or RFC 3339),
// or a duration with a unit, which counts back from `now` ("90m", "7d"). Without a zone it is local
// time. Throws kUsage.
WallTime parse_wall_time(std::string_view text, WallTime now);

}  // namespace filprove::telemetry
