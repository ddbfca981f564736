// The tap against frames written out by hand from RFC 9113, in pieces of every size.
#include "frontends/cuzk/http2_tap.h"

#include <gtest/gtest.h>

#include "base/error.h"

namespace filprove::frontends {
namespace {

using namespace std::string_literals;

const std::string kPreface = "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n";
enum Type : char { kData = 0, kHeaders = 1, kReset = 3, kSettings = 4, kContinuation = 9 };
enum Flag : char { kEndStream = 1, kEndHeaders = 4, kPadded = 8 };

std::string frame(char type, int flags, char stream, const std::string& payload) {
  const size_t size = payload.size();
  return std::string{0,
                     static_cast<char>(size >> 8),
                     static_cast<char>(size),
                     type,
                     static_cast<char>(flags),
                     0,
                     0,
                     0,
                     stream} +
         payload;
}

class Tap : public testing::Test {
 public:
  // Opens stream 1, and announces a message of 1 MiB.
  std::shared_ptr<Upload> begin_large_upload() {
    tap.from_client(kPreface + frame(kHeaders, kEndHeaders, 1, "h") +
                        frame(kData, 0, 1, "\0\0\x10\0\0"s + std::string(400, 'x')),
                    out);
    return uploads.find(1);
  }
  void send_data(size_t frames) {
    while (frames-- > 0) tap.from_client(frame(kData, 0, 1, std::string(16384, 'x')), out);
  }

  Uploads uploads;
  Http2Tap tap{uploads};
  std::string out;
};

TEST(Http2Tap, TagsEachCallAndShowsItsFirstBytes) {
  const std::string data = frame(kData, kPadded, 3, "\x02\0\0\0"s + "pp") +
                           frame(kData, 0, 1, "\x01\0\0\0\x02zz"s) +
                           frame(kData, kEndStream, 3, "\0\x03"s + "abc");
  const std::string sent = kPreface + frame(kSettings, 0, 0, "") +
                           frame(kHeaders, kEndHeaders, 1, "one") + frame(kHeaders, 0, 3, "t") +
                           frame(kContinuation, kEndHeaders, 3, "wo") + data;
  const std::string tag = "\0\x0f"s + "filprove-upload\x01";
  const std::string expected =
      kPreface + frame(kSettings, 0, 0, "") + frame(kHeaders, 0, 1, "one") +
      frame(kContinuation, kEndHeaders, 1, tag + "1") + frame(kHeaders, 0, 3, "t") +
      frame(kContinuation, 0, 3, "wo") + frame(kContinuation, kEndHeaders, 3, tag + "2") + data;

  for (size_t piece = 1; piece <= sent.size(); ++piece) {
    Uploads uploads;
    Http2Tap tap(uploads);
    std::string out;
    for (size_t at = 0; at < sent.size(); at += piece) tap.from_client(sent.substr(at, piece), out);
    ASSERT_EQ(out, expected) << piece;
    std::array<Preview, 2> seen;
    for (const uint64_t number : {1, 2}) {
      uploads.find(number)->follow({[&](const Preview& preview) { seen[number - 1] = preview; }});
    }
    ASSERT_TRUE(seen[0].compressed);
    ASSERT_FALSE(seen[1].compressed);
    ASSERT_EQ(seen[1].bytes, 3);
    ASSERT_EQ(seen[1].head, "abc") << piece;
  }
}

TEST_F(Tap, ACallEndsWithItsTrailersOrAReset) {
  tap.from_client(
      kPreface + frame(kHeaders, kEndHeaders, 1, "h") + frame(kHeaders, kEndHeaders, 3, "h"), out);
  tap.from_server(frame(kHeaders, kEndHeaders, 1, "h") + frame(kData, 0, 1, "answer"), out);
  EXPECT_EQ(tap.open_calls(), 2);
  tap.from_server(frame(kHeaders, kEndHeaders | kEndStream, 1, "h"), out);
  EXPECT_EQ(uploads.find(1), nullptr);
  tap.from_client(frame(kReset, 0, 3, "code"), out);
  EXPECT_EQ(tap.open_calls(), 0);
}

TEST_F(Tap, TheGoawayWaitsForAPlaceWhereItIsLegal) {
  const std::string goaway = frame(7, 0, 0, "\x7f\xff\xff\xff\0\0\0\0"s);
  const std::string settings = frame(kSettings, 0, 0, "");
  tap.go_away(out);
  tap.from_server(settings, out);
  EXPECT_EQ(out, settings + goaway);

  out.clear();
  const std::string block = frame(kHeaders, 0, 1, "a") + frame(kContinuation, kEndHeaders, 1, "b");
  tap.from_server(block.substr(0, 10), out);
  tap.go_away(out);
  tap.from_server(block.substr(10) + settings, out);
  EXPECT_EQ(out, block + goaway + settings);
}

TEST_F(Tap, OnlyARequestThatIsBeingReadCanStall) {
  bool stalled = false;
  const std::shared_ptr<Upload> upload = begin_large_upload();
  upload->follow({.stalled = [&] { stalled = true; }});
  for (int i = 0; i < 3; ++i) tap.check_progress();
  upload->allow();
  for (int i = 0; i < 3; ++i) {
    tap.check_progress();
    send_data(16);
  }
  tap.check_progress();
  EXPECT_FALSE(stalled);
  send_data(1);
  tap.check_progress();
  EXPECT_TRUE(stalled);
}

TEST_F(Tap, ACallHasLongerForItsFirstByte) {
  bool stalled = false;
  tap.from_client(kPreface + frame(kHeaders, kEndHeaders, 1, "h"), out);
  uploads.find(1)->follow({.stalled = [&] { stalled = true; }});
  for (int i = 0; i < Http2Tap::kChecksToBegin; ++i) tap.check_progress();
  EXPECT_FALSE(stalled);
  tap.check_progress();
  EXPECT_TRUE(stalled);
}

TEST_F(Tap, ALargeMessageNeedsPermission) {
  begin_large_upload();
  send_data(15);
  EXPECT_THROW(send_data(1), Error);
}

}  // namespace
}  // namespace filprove::frontends
