#include "base/log.h"

#include <fcntl.h>
#include <gmock/gmock.h>
#include <poll.h>
#include <pty.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "base/error.h"
#include "base/line_writer.h"
#include "base/text.h"

namespace filprove {
namespace {

using testing::EndsWith;
using testing::HasSubstr;
using testing::MatchesRegex;

enum class Channel : uint8_t { kPipe, kSocket, kTerminal };

// Sends the log into a channel whose other end the test holds.
class Capture {
 public:
  explicit Capture(Channel channel, LogFormat format = LogFormat::kText) {
    std::array<int, 2> ends{};
    if (channel == Channel::kPipe) {
      EXPECT_EQ(pipe(ends.data()), 0);
    } else if (channel == Channel::kSocket) {
      EXPECT_EQ(socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()), 0);
    } else {
      termios raw{};
      cfmakeraw(&raw);
      EXPECT_EQ(openpty(ends.data(), &ends[1], nullptr, &raw, nullptr), 0);
    }
    reader_ = ends[0];
    set_log_descriptor(ends[1]);
    set_log_format(format);
    EXPECT_EQ(fcntl(ends[1], F_GETFL) & O_NONBLOCK, 0);
    close(ends[1]);
  }
  Capture(const Capture&) = delete;
  Capture& operator=(const Capture&) = delete;
  ~Capture() {
    set_log_descriptor(STDERR_FILENO);
    set_log_format(LogFormat::kText);
    set_log_level(LogLevel::kInfo);
    hang_up();
  }

  void hang_up() { close(std::exchange(reader_, -1)); }

  // Gives up after `patience_ms` of silence.
  [[nodiscard]] std::string read_through(std::string_view ending, int patience_ms = 30'000) const {
    std::string text;
    std::array<char, 4096> buffer{};
    pollfd request{reader_, POLLIN, 0};
    while (!text.ends_with(ending) && poll(&request, 1, patience_ms) > 0) {
      const ssize_t count = read(reader_, buffer.data(), buffer.size());
      if (count <= 0) break;
      text.append(buffer.data(), static_cast<size_t>(count));
    }
    return text;
  }

 private:
  int reader_ = -1;
};

TEST(Text, EscapesWhatATerminalOrParserWouldObey) {
  EXPECT_EQ(printable("a\nb\x1b[2J\r\"é€😀\\"), R"(a\nb\u001b[2J\u000d"é€😀\)");
  EXPECT_EQ(printable("\xc2\x9b\xe2\x80\xa8"), R"(\u009b\u2028)");
  EXPECT_EQ(json_string(std::string_view("\"\\\0", 3)), R"("\"\\\u0000")");
  // A stray byte, an overlong slash, a surrogate, and a character that is cut short.
  EXPECT_EQ(printable("\xff|\xc0\xaf|\xed\xa0\x80|\xe2\x82"),
            R"(\ufffd|\ufffd\ufffd|\ufffd\ufffd\ufffd|\ufffd\ufffd)");
}

TEST(Log, ASpanIsThereWhenTheCallReturns) {
  const Capture capture(Channel::kPipe, LogFormat::kJson);
  log_span({Phase::kMsmH, 3, {}, std::chrono::microseconds(1500), 42}, "a\"\n", "gpu0");
  EXPECT_THAT(capture.read_through("\n", 0),
              EndsWith(R"("level":"info","message":"span","phase":"msm_h","job":"a\"\n",)"
                       R"("ms":1.500,"device":"gpu0","bytes":42,"partition":3})"
                       "\n"));
}

TEST(Log, TextCannotForgeARecordOrAField) {
  const Capture capture(Channel::kPipe);
  log_warn("one\ntwo", {{"job", "x ms=1"}, {"kind", "porep"}, {"ok", true}, {"empty", ""}});
  EXPECT_THAT(capture.read_through("\n"),
              MatchesRegex(R"([-0-9]{10}T[:.0-9]{12}Z warn  one\\ntwo job="x ms=1" kind=porep )"
                           "ok=true empty=\"\"\n"));
}

TEST(Log, Levels) {
  const Capture capture(Channel::kPipe);
  set_log_level(parse_log_level("WARNING"));
  log_info("unseen");
  log_span({}, "unseen", "");
  log_error("seen");
  EXPECT_THAT(capture.read_through("seen\n"), MatchesRegex("[^ ]* error seen\n"));
  EXPECT_EQ(parse_log_level("cuzk_core=trace, info"), LogLevel::kDebug);
  EXPECT_THROW(parse_log_level("loud"), Error);
  EXPECT_THROW(parse_log_format("xml"), Error);
}

class StalledReader : public testing::TestWithParam<Channel> {};

TEST_P(StalledReader, StallsNobodyAndIsToldWhatItMissed) {
  const Capture capture(GetParam());
  const std::string filler(1000, 'x');
  const uint64_t dropped_before = dropped_log_records();
  uint64_t kept = 0;
  for (;; ++kept) {
    log_info(filler, {{"n", kept}});
    if (dropped_log_records() != dropped_before) break;
  }
  EXPECT_GT(kept * filler.size(), LineWriter::kBacklogBytes * 9 / 10);

  const std::string text = capture.read_through(concat(" n=", kept - 1, "\n"));
  size_t start = 0;
  for (uint64_t n = 0; n < kept; ++n) {
    const size_t end = text.find('\n', start) + 1;
    ASSERT_THAT(text.substr(start, end - start), EndsWith(concat(filler, " n=", n, "\n")));
    start = end;
  }
  log_info("next");
  EXPECT_THAT(capture.read_through("next\n"), HasSubstr("fell behind dropped=1\n"));
}

INSTANTIATE_TEST_SUITE_P(Log, StalledReader,
                         testing::Values(Channel::kPipe, Channel::kSocket, Channel::kTerminal));

TEST(Log, CountsRecordsThatNobodyReads) {
  ASSERT_NE(std::signal(SIGPIPE, SIG_IGN), SIG_ERR);
  const uint64_t dropped_before = dropped_log_records();
  {
    Capture capture(Channel::kPipe);
    capture.hang_up();
    log_info("lost");
    log_info("lost");
  }
  const Capture capture(Channel::kPipe);
  flush_log();
  EXPECT_EQ(dropped_log_records() - dropped_before, 2);
  EXPECT_THAT(capture.read_through("\n"), EndsWith("dropped=2\n"));
}

TEST(Log, KeepsTheStatusLineBelowTheRecordsOfATerminal) {
  const Capture capture(Channel::kTerminal);
  set_status_line("[##  ]");
  log_info("record");
  set_status_line("");
  EXPECT_THAT(capture.read_through("record\n[##  ]\r\x1b[K"),
              MatchesRegex("\r\x1b.K.##  .\r\x1b.K[^ ]* info  record\n.##  .\r\x1b.K"));
}

TEST(Log, KeepsTheStatusLineOutOfAPipe) {
  const Capture capture(Channel::kPipe);
  set_status_line("[##  ]");
  log_info("record");
  EXPECT_THAT(capture.read_through("\n"), MatchesRegex("[-0-9T:.Z]* info  record\n"));
}

}  // namespace
}  // namespace filprove
