// Both directions of an HTTP/2 connection. The input is a list of steps, each a byte that says what
// happens, a byte of length, and that many bytes.
#include "frontends/cuzk/http2_tap.h"
#include "target.h"

namespace filprove::fuzz {
namespace {

using namespace std::string_literals;

enum Step : uint8_t { kClient, kServer, kGoAway, kCheck, kAllow, kSteps };

struct Seen {
  bool operator==(const Seen&) const = default;

  std::string to_server;
  std::string to_client;
  std::vector<std::tuple<uint64_t, uint32_t, bool, std::string>> previews;
  size_t open_calls = 0;
};

// Hands the bytes over in pieces of at most this size.
Seen play(std::string_view script, size_t piece) {
  Seen seen;
  frontends::Uploads uploads;
  uint64_t followed = 0;
  {
    frontends::Http2Tap tap(uploads);
    tap.from_client("PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n", seen.to_server);
    while (script.size() >= 2) {
      const auto step = static_cast<uint8_t>(script[0]) % kSteps;
      const std::string_view bytes = script.substr(2, static_cast<uint8_t>(script[1]));
      script.remove_prefix(2 + bytes.size());
      for (size_t at = 0; at < bytes.size(); at += piece) {
        if (step == kClient) tap.from_client(bytes.substr(at, piece), seen.to_server);
        if (step == kServer) tap.from_server(bytes.substr(at, piece), seen.to_client);
      }
      if (step == kGoAway) tap.go_away(seen.to_client);
      if (step == kCheck) tap.check_progress();
      // A step of 255 bytes opens fewer calls than this.
      for (uint64_t number = followed + 1, end = number + 32; number < end; ++number) {
        const auto upload = uploads.find(number);
        if (!upload) continue;
        followed = number;
        upload->follow({.begun = [&seen, number](const frontends::Preview& preview) {
          require(preview.head.size() <= std::min<size_t>(preview.bytes, preview.kHeadBytes),
                  "a preview has more than the head of its message");
          seen.previews.emplace_back(number, preview.bytes, preview.compressed, preview.head);
        }});
      }
      if (const auto last = uploads.find(followed); last && step == kAllow) last->allow();
    }
    seen.open_calls = tap.open_calls();
  }
  for (uint64_t number = 1; number <= followed; ++number) {
    require(!uploads.find(number), "an upload outlives its connection");
  }
  return seen;
}

std::string frame(Step from, char type, char flags, char stream, const std::string& payload) {
  const auto size = static_cast<char>(payload.size());
  const std::string header = {0, 0, size, type, flags, 0, 0, 0, stream};
  return std::string{static_cast<char>(from), static_cast<char>(9 + size)} + header + payload;
}

}  // namespace

std::vector<std::string> seeds() {
  const std::string call = frame(kClient, 4, 0, 0, "") + frame(kServer, 4, 0, 0, "") +
                           frame(kClient, 1, 4, 1, "head") + std::string{kAllow, 0};
  return {call + frame(kClient, 0, 1, 1, "\0\0\0\0\2ab"s) + frame(kServer, 1, 5, 1, "end"),
          call + frame(kClient, 0, 8, 1, "\2\1\0\0\1\0pp"s) + std::string{kCheck, 0, kGoAway, 0},
          call + frame(kClient, 1, 0, 3, "h") + frame(kClient, 9, 4, 3, "ead") +
              frame(kClient, 3, 0, 1, "\0\0\0\x08"s)};
}

void try_input(std::string_view input) {
  accepts(Fault::kInput, [&] {
    require(play(input, 256) == play(input, 1), "the result depends on how the bytes are cut");
  });
}

}  // namespace filprove::fuzz
