#include "telemetry/wall_time.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <absl/time/time.h>

#include <ctime>

#include "base/bytes.h"
#include "base/error.h"

namespace filprove::telemetry {
namespace {

absl::Time to_absl(WallTime time) { return absl::FromUnixMicros(time.time_since_epoch().count()); }

WallTime from_absl(absl::Time time) {
  return WallTime(std::chrono::microseconds(absl::ToUnixMicros(time)));
}

// Local time is left to the C library, since Abseil takes a POSIX zone such as CST-8 for UTC.
absl::Time as_local(absl::Time read_as_utc) {
  std::tm fields = absl::ToTM(read_as_utc, absl::UTCTimeZone());
  fields.tm_isdst = -1;
  return absl::FromTimeT(std::mktime(&fields)) + absl::UTCTimeZone().At(read_as_utc).subsecond;
}

}  // namespace

std::string rfc3339(WallTime time) {
  return absl::FormatTime("%Y-%m-%dT%H:%M:%E6SZ", to_absl(time), absl::UTCTimeZone());
}

std::string local_time(WallTime time) {
  const std::time_t seconds = absl::ToTimeT(to_absl(time));
  std::tm fields{};
  localtime_r(&seconds, &fields);
  return absl::FormatTime("%Y-%m-%d %H:%M:%S", absl::FromTM(fields, absl::UTCTimeZone()),
                          absl::UTCTimeZone());
}

WallTime parse_wall_time(std::string_view text, WallTime now) {
  text = absl::StripAsciiWhitespace(text);
  if (!text.empty() && absl::ascii_isdigit(text.front())) {
    // Go's logs write 2026/03/01, and its times end in a zone's name: "+0800 CST".
    const std::string plain = absl::StrReplaceAll(text, {{"/", "-"}, {"UTC", "Z"}});
    for (const char* clock : {"", "%ET%H:%M", " %H:%M", "%ET%H:%M:%E*S", " %H:%M:%E*S"}) {
      for (const std::string_view zone : {"", " %Ez", " %Ez %Z"}) {
        absl::Time time;
        // Without a time of day, 2026-03-01-12 would pass for a zone.
        if ((*clock != '\0' || zone.empty()) &&
            absl::ParseTime(concat("%E4Y-%m-%d", clock, zone), plain, &time, nullptr)) {
          return from_absl(zone.empty() ? as_local(time) : time);
        }
      }
    }
    if (absl::ascii_isalpha(text.back()) && plain.find('-') == std::string::npos) {
      return now - parse_duration(text);
    }
  }
  fail(Fault::kUsage, '"', text.substr(0, 64),
       "\" is not a time; write it as in 2026-03-01, 2026-03-01T23:15, 2026-03-01T23:15+08:00, or "
       "12h for that long ago");
}

}  // namespace filprove::telemetry
