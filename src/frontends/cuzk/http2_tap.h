// Follows the frames of one HTTP/2 connection (RFC 9113) on their way to gRPC and back, for two
// things that gRPC does not offer:
// - a look at each request's first bytes, which it reports to Uploads;
// - a GOAWAY that fails no call. gRPC sends one only when it shuts down, and from then on it fails
//   the calls that were already on the wire.
// It reads frame headers and little else, and leaves all validation to gRPC.
#pragma once

#include <map>
#include <string>
#include <string_view>

#include "frontends/cuzk/uploads.h"

namespace filprove::frontends {

class Http2Tap {
 public:
  // A request that is being read must advance by this much between two calls of check_progress().
  static constexpr uint64_t kMinProgress = 256 << 10;
  // One that has not begun holds no room, and a busy client may take long to encode it.
  static constexpr int kChecksToBegin = 30;
  // What a call may send beyond its allowed message. gRPC's own services read without asking.
  static constexpr uint64_t kMaxUnasked = 256 << 10;

  explicit Http2Tap(Uploads& uploads, std::string peer = "")
      : uploads_(uploads), peer_(std::move(peer)) {}
  Http2Tap(const Http2Tap&) = delete;
  Http2Tap& operator=(const Http2Tap&) = delete;
  ~Http2Tap();

  // Both take bytes in pieces of any size, and append what is to be passed on. Throws kInput if a
  // call sends more than it may.
  void from_client(std::string_view bytes, std::string& out);
  void from_server(std::string_view bytes, std::string& out);

  // Asks the client to make new calls on a new connection. Those that it has made go on.
  void go_away(std::string& out);
  // Reports the requests that have stalled since the last time.
  void check_progress();

  [[nodiscard]] size_t open_calls() const { return calls_.size(); }
  [[nodiscard]] bool has_had_calls() const { return last_stream_ != 0; }

 private:
  // The frame that is passing in one direction.
  struct Frame {
    // Takes bytes up to the end of the header. Returns whether it is whole now.
    bool read_header(std::string_view& bytes);
    // Takes bytes up to the end of the payload.
    std::string_view read_payload(std::string_view& bytes);
    [[nodiscard]] bool is_over() const { return header.empty(); }

    std::string header;
    uint32_t length = 0;
    uint8_t type = 0;
    uint8_t flags = 0;
    uint32_t stream = 0;
    uint32_t passed = 0;  // of the payload
  };
  struct Call {
    uint64_t number = 0;
    std::shared_ptr<Upload> upload;
    std::string start;                  // gRPC's prefix and the head of the message
    std::optional<uint64_t> announced;  // the bytes of both, once the upload has begun
    uint64_t received = 0;
    std::optional<uint64_t> received_at_check;
    int checks = 0;
  };

  void begin_client_frame(std::string& out);
  void take_data(std::string_view piece);
  void end_client_frame(std::string& out);
  static void announce(Call& call);
  void forget(uint32_t stream);
  void send_goaway_if_due(std::string& out);

  Uploads& uploads_;
  const std::string peer_;
  size_t preface_left_ = 24;
  Frame inbound_;
  Frame outbound_;
  uint32_t padding_ = 0;
  uint32_t last_stream_ = 0;
  uint32_t untagged_stream_ = 0;  // whose request headers are passing
  std::map<uint32_t, Call> calls_;
  bool may_interject_ = false;  // into what the server sends
  bool goaway_is_due_ = false;
};

}  // namespace filprove::frontends
