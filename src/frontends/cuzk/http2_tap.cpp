#include "frontends/cuzk/http2_tap.h"

#include <algorithm>
#include <utility>

#include "base/error.h"

namespace filprove::frontends {
namespace {

enum FrameType : uint8_t { kData = 0, kHeaders = 1, kReset = 3, kGoAway = 7, kContinuation = 9 };
enum FrameFlag : uint8_t { kEndStream = 1, kEndHeaders = 4, kPadded = 8 };

constexpr size_t kHeaderBytes = 9;
constexpr size_t kFlagsAt = 4;
constexpr uint32_t kLastStream = 0x7fffffff;
// Before each gRPC message: whether it is compressed, and its length.
constexpr size_t kPrefixBytes = 5;

uint32_t big_endian(std::string_view bytes) {
  uint32_t number = 0;
  for (const char byte : bytes) number = (number << 8) | static_cast<uint8_t>(byte);
  return number;
}

std::string big_endian(uint32_t number, size_t bytes) {
  std::string text;
  while (bytes-- > 0) text += static_cast<char>(number >> (8 * bytes));
  return text;
}

std::string frame(FrameType type, uint8_t flags, uint32_t stream, const std::string& payload) {
  return big_endian(payload.size(), 3) + big_endian(type, 1) + big_endian(flags, 1) +
         big_endian(stream, 4) + payload;
}

// A literal that leaves HPACK's tables alone (RFC 7541, 6.2.2), for texts below 127 bytes.
std::string header_field(std::string_view name, const std::string& value) {
  return big_endian(name.size(), 2) + std::string(name) + big_endian(value.size(), 1) + value;
}

std::string_view take(std::string_view& bytes, size_t most) {
  const std::string_view taken = bytes.substr(0, most);
  bytes.remove_prefix(taken.size());
  return taken;
}

bool carries_headers(uint8_t type) { return type == kHeaders || type == kContinuation; }

}  // namespace

bool Http2Tap::Frame::read_header(std::string_view& bytes) {
  header += take(bytes, kHeaderBytes - header.size());
  if (header.size() < kHeaderBytes) return false;
  const std::string_view fields = header;
  length = big_endian(fields.substr(0, 3));
  type = fields[3];
  flags = fields[kFlagsAt];
  stream = big_endian(fields.substr(5)) & kLastStream;
  passed = 0;
  return true;
}

std::string_view Http2Tap::Frame::read_payload(std::string_view& bytes) {
  const std::string_view piece = take(bytes, length - passed);
  passed += piece.size();
  if (passed == length) header.clear();
  return piece;
}

Http2Tap::~Http2Tap() {
  while (!calls_.empty()) forget(calls_.begin()->first);
}

void Http2Tap::from_client(std::string_view bytes, std::string& out) {
  const std::string_view preface = take(bytes, preface_left_);
  preface_left_ -= preface.size();
  out += preface;
  while (!bytes.empty()) {
    if (inbound_.header.size() < kHeaderBytes) {
      if (!inbound_.read_header(bytes)) return;
      begin_client_frame(out);
    }
    const std::string_view piece = inbound_.read_payload(bytes);
    out += piece;
    if (inbound_.type == kData) take_data(piece);
    if (inbound_.is_over()) end_client_frame(out);
  }
}

void Http2Tap::begin_client_frame(std::string& out) {
  if (inbound_.type == kHeaders && inbound_.stream > last_stream_) {
    untagged_stream_ = last_stream_ = inbound_.stream;
    auto [number, upload] = uploads_.open(peer_);
    calls_[inbound_.stream] = {number, std::move(upload)};
  }
  // The request's headers end with ours.
  if (untagged_stream_ != 0 && carries_headers(inbound_.type)) {
    inbound_.header[kFlagsAt] = static_cast<char>(inbound_.flags & ~kEndHeaders);
  }
  padding_ = 0;
  out += inbound_.header;
}

void Http2Tap::take_data(std::string_view piece) {
  const auto found = calls_.find(inbound_.stream);
  if (found == calls_.end() || piece.empty()) return;
  if ((inbound_.flags & kPadded) != 0 && inbound_.passed == piece.size()) {
    padding_ = big_endian(take(piece, 1));
  }
  const uint32_t data_end = inbound_.length - std::min(inbound_.length, padding_);
  const size_t padding_here = inbound_.passed - std::min(inbound_.passed, data_end);
  piece.remove_suffix(std::min(piece.size(), padding_here));

  Call& call = found->second;
  call.received += piece.size();
  const uint64_t allowed = call.upload->is_allowed() ? call.announced.value_or(0) : 0;
  if (call.received > allowed + kMaxUnasked) {
    fail(Fault::kInput, "a call sent over ", kMaxUnasked, " bytes that its method has no use for");
  }
  if (call.announced) return;
  call.start += piece.substr(0, kPrefixBytes + Preview::kHeadBytes - call.start.size());
  if (call.start.size() < kPrefixBytes) return;
  const size_t message = big_endian(std::string_view(call.start).substr(1, 4));
  if (call.start.size() >= kPrefixBytes + std::min(message, Preview::kHeadBytes)) announce(call);
}

void Http2Tap::end_client_frame(std::string& out) {
  const auto found = calls_.find(inbound_.stream);
  if (untagged_stream_ != 0 && carries_headers(inbound_.type) &&
      (inbound_.flags & kEndHeaders) != 0) {
    const uint64_t number = found == calls_.end() ? 0 : found->second.number;
    out += frame(kContinuation, kEndHeaders, std::exchange(untagged_stream_, 0),
                 header_field(kUploadHeader, std::to_string(number)));
  }
  if (found == calls_.end()) return;
  const bool may_end = inbound_.type == kData || inbound_.type == kHeaders;
  if (may_end && (inbound_.flags & kEndStream) != 0 && !found->second.announced) {
    announce(found->second);
  }
  if (inbound_.type == kReset) forget(inbound_.stream);
}

void Http2Tap::announce(Call& call) {
  call.start.resize(std::max(call.start.size(), kPrefixBytes));
  const std::string start = std::move(call.start);
  const uint32_t bytes = big_endian(std::string_view(start).substr(1, 4));
  call.announced = kPrefixBytes + bytes;
  call.upload->begin({bytes, start[0] != 0, start.substr(kPrefixBytes, bytes)});
}

void Http2Tap::forget(uint32_t stream) {
  if (const auto call = calls_.extract(stream)) uploads_.close(call.mapped().number);
}

void Http2Tap::from_server(std::string_view bytes, std::string& out) {
  while (!bytes.empty()) {
    if (outbound_.header.size() < kHeaderBytes) {
      if (!outbound_.read_header(bytes)) return;
      may_interject_ = false;
      out += outbound_.header;
    }
    out += outbound_.read_payload(bytes);
    if (!outbound_.is_over()) return;
    const bool are_trailers = outbound_.type == kHeaders && (outbound_.flags & kEndStream) != 0;
    if (are_trailers || outbound_.type == kReset) forget(outbound_.stream);
    // Not before the server's first frame, inside a frame, or inside a block of headers.
    may_interject_ = !carries_headers(outbound_.type) || (outbound_.flags & kEndHeaders) != 0;
    send_goaway_if_due(out);
  }
}

void Http2Tap::go_away(std::string& out) {
  goaway_is_due_ = true;
  send_goaway_if_due(out);
}

void Http2Tap::send_goaway_if_due(std::string& out) {
  if (!may_interject_ || !std::exchange(goaway_is_due_, false)) return;
  // The highest stream number promises that every call, even one still on the wire, is served.
  out += frame(kGoAway, 0, 0, big_endian(kLastStream, 4) + big_endian(0, 4));
}

void Http2Tap::check_progress() {
  for (auto& [stream, call] : calls_) {
    if (!call.announced && ++call.checks > kChecksToBegin) call.upload->stall();
    if (!call.announced || !call.upload->is_allowed() || call.received >= *call.announced) continue;
    const std::optional<uint64_t> before = std::exchange(call.received_at_check, call.received);
    if (before && call.received - *before < kMinProgress) call.upload->stall();
  }
}

}  // namespace filprove::frontends
