#include "base/bytes.h"

#include <gmock/gmock.h>

#include "base/error.h"

namespace filprove {
namespace {

using std::chrono_literals::operator""h;
using std::chrono_literals::operator""min;
using std::chrono_literals::operator""ms;
using std::chrono_literals::operator""s;
using std::chrono_literals::operator""us;
using testing::HasSubstr;
using testing::ThrowsMessage;

TEST(Size, ReadsEverySpelling) {
  for (const char* text : {"32GiB", "32 gib", " 32 GIB\r\n", "32768MiB", "34359738368", "32.0GiB",
                           "0.03125 TiB", "34359738368 B"}) {
    EXPECT_EQ(parse_size(text), 34359738368U) << text;
  }
  EXPECT_EQ(parse_size("10GB"), 10'000'000'000U);
  EXPECT_EQ(parse_size("1.5 mb"), 1'500'000U);
  EXPECT_EQ(parse_size("0.1KiB"), 102U);
  EXPECT_EQ(parse_size("18446744073709551615"), UINT64_MAX);
}

TEST(Size, NamesWhatIsWrong) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"", "number is missing"},    {"GiB", "number is missing"},
      {"-1GiB", "negative"},        {"32G", "1,000 or of 1,024"},
      {"32 gigs", "unknown"},       {"1,5GiB", "comma"},
      {"1.GiB", "no digit"},        {"1.5", "fraction"},
      {"1GiB 2MiB", "more after"},  {"1e9", "unknown"},
      {"16777216TiB", "too large"}, {"18446744073709551616", "too large"}};
  for (const auto& [text, cause] : cases) {
    EXPECT_THAT([&] { parse_size(text); }, ThrowsMessage<Error>(HasSubstr(cause))) << text;
  }
}

TEST(Size, Formats) {
  EXPECT_EQ(format_size(0), "0 B");
  EXPECT_EQ(format_size(1023), "1023 B");
  EXPECT_EQ(format_size(1536), "1.5 KiB");
  EXPECT_EQ(format_size(kMiB - 1), "1.0 MiB");
  EXPECT_EQ(format_size(32 * kGiB), "32 GiB");
}

TEST(Duration, ReadsEverySpelling) {
  EXPECT_EQ(parse_duration("300"), 5min);
  EXPECT_EQ(parse_duration("5m"), 5min);
  EXPECT_EQ(parse_duration("5 MIN"), 5min);
  EXPECT_EQ(parse_duration("1.5 s"), 1500ms);
  EXPECT_EQ(parse_duration("250ms"), 250ms);
  EXPECT_EQ(parse_duration("1h 30m"), 90min);
}

TEST(Duration, RefusesTheRest) {
  for (const char* text : {"", "m", "-5m", "5 days", "1h30", "1 30m", "876001h", "876000h1s"}) {
    EXPECT_THAT([&] { parse_duration(text); }, ThrowsMessage<Error>(HasSubstr("not a duration")))
        << text;
  }
}

TEST(Duration, Formats) {
  EXPECT_EQ(format_duration(420us), "0.42 ms");
  EXPECT_EQ(format_duration(125ms), "125 ms");
  EXPECT_EQ(format_duration(7310ms), "7.31 s");
  EXPECT_EQ(format_duration(303s), "5m 03s");
  EXPECT_EQ(format_duration(2h + 5min), "2h 05m");
}

}  // namespace
}  // namespace filprove
