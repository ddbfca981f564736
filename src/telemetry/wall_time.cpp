#include "telemetry/wall_time.h"

#include <absl/strings/ascii.h>
#include <absl/time/time.h>

#include "base/bytes.h"
#include "base/error.h"

namespace filprove::telemetry {
namespace {

absl::Time to_absl(WallTime time) { return absl::FromUnixMicros(time.time_since_epoch().count()); }

}  // namespace

std::string rfc3339(WallTime time) {
  return absl::FormatTime("%Y-%m-%dT%H:%M:%E6SZ", to_absl(time), absl::UTCTimeZone());
}

std::string local_time(WallTime time) {
  return absl::FormatTime("%Y-%m-%d %H:%M:%S", to_absl(time), absl::LocalTimeZone());
}

WallTime parse_wall_time(std::string_view text, WallTime now) {
  const bool starts_with_digit = !text.empty() && absl::ascii_isdigit(text.front());
  for (const char* format :
       {"%E4Y-%m-%d", "%E4Y-%m-%d%ET%H:%M", "%E4Y-%m-%d %H:%M", "%E4Y-%m-%d%ET%H:%M:%E*S",
        "%E4Y-%m-%d %H:%M:%E*S", "%E4Y-%m-%d%ET%H:%M:%E*S%Ez", "%E4Y-%m-%d %H:%M:%E*S%Ez"}) {
    absl::Time time;
    if (starts_with_digit &&
        absl::ParseTime(format, std::string(text), absl::LocalTimeZone(), &time, nullptr)) {
      return WallTime(std::chrono::microseconds(absl::ToUnixMicros(time)));
    }
  }
  if (starts_with_digit && absl::ascii_isalpha(text.back()) &&
      text.find('-') == std::string_view::npos) {
    return now - parse_duration(text);
  }
  fail(Fault::kUsage, '"', text.substr(0, 64),
       "\" is not a time; write it as in 2026-03-01, 2026-03-01T23:15, or 12h for that long ago");
}

}  // namespace filprove::telemetry
