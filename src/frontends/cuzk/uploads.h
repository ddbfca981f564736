// What is known of each call's request while it is still arriving.
//
// gRPC tells nothing of a message until it holds all of it. But the first bytes give the length and
// the kind of proof, which is all that admission needs, and HTTP/2's flow control keeps the rest
// with the client until the service reads. The relay sees those bytes, and the service finds them
// here.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

namespace filprove::frontends {

// The header that the relay adds to each call. Its last value is the number of the call's Upload.
inline constexpr std::string_view kUploadHeader = "filprove-upload";

struct Preview {
  // Enough for the longest request id and the kind that follows it.
  static constexpr size_t kHeadBytes = 320;

  uint32_t bytes = 0;  // of the message, as it is sent
  bool compressed = false;
  std::string head;
};

class Upload {
 public:
  // Each runs at most once, on any thread, and must not block.
  struct Callbacks {
    std::function<void(const Preview&)> begun;
    std::function<void()> stalled;  // the request does not come, or too slowly
  };

  explicit Upload(std::string peer) : peer_(std::move(peer)) {}

  // For the service.
  [[nodiscard]] const std::string& peer() const { return peer_; }
  void follow(Callbacks callbacks);
  // The message is being read. Until then, a client that sends much of it loses its connection.
  void allow() { allowed_ = true; }

  // For the relay.
  void begin(Preview preview);
  void stall();
  [[nodiscard]] bool is_allowed() const { return allowed_; }

 private:
  void tell(std::unique_lock<std::mutex> lock);

  const std::string peer_;
  std::atomic<bool> allowed_ = false;
  std::mutex mutex_;
  Callbacks callbacks_;
  std::optional<Preview> preview_;
  bool stalled_ = false;
};

// Safe from any thread.
class Uploads {
 public:
  std::pair<uint64_t, std::shared_ptr<Upload>> open(std::string peer);
  void close(uint64_t number);
  // Null once the call has ended.
  [[nodiscard]] std::shared_ptr<Upload> find(uint64_t number) const;

 private:
  mutable std::mutex mutex_;
  uint64_t opened_ = 0;
  std::map<uint64_t, std::shared_ptr<Upload>> open_;
};

}  // namespace filprove::frontends
