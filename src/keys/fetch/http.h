// Reading parts of a file from an HTTP server, with libcurl.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>

#include "base/error.h"
#include "base/work.h"

namespace filprove::keys {

// A fault of the server or of the way to it, so that another gateway may do better.
class GatewayError : public Error {
 public:
  enum class Retry : uint8_t { kMayHelp, kIsUseless };

  GatewayError(Retry retry, const std::string& message)
      : Error(Fault::kMachine, message), retry_(retry) {}
  [[nodiscard]] Retry retry() const { return retry_; }

 private:
  Retry retry_;
};

struct Gateway {
  // Throws kUsage unless `text` is an HTTP or HTTPS URL.
  static Gateway parse(const std::string& text);

  std::string url;    // ends in '/', ready for a CID
  std::string shown;  // the same without a user and password
};

struct RemoteFile {
  uint64_t length = 0;
  bool serves_ranges = false;
};

// One connection to one URL, for one thread. Its methods throw GatewayError, and whatever
// Work::checkpoint or the sink throws.
class Connection {
 public:
  using Sink = std::function<void(uint64_t offset, std::span<const uint8_t> bytes)>;

  // A request fails once it has brought next to nothing for `patience`.
  Connection(const std::string& url, std::chrono::seconds patience, Work& work);

  // Asks for the first byte, which unlike HEAD shows whether ranges really work.
  RemoteFile probe();
  // Hands the bytes from `first` up to `end` to the sink, in order. A server that serves no ranges
  // can only be asked for all of the file.
  void read(const RemoteFile& file, uint64_t first, uint64_t end, const Sink& sink);

 private:
  // Returns false to end the transfer early.
  using Receiver = std::function<bool(std::span<const uint8_t>)>;
  struct Reply {
    RemoteFile file;
    uint64_t first = 0;
  };

  void transfer(const std::string& range, const Receiver& receive);
  [[nodiscard]] Reply reply() const;

  std::unique_ptr<void, void (*)(void*)> curl_;
  Work& work_;
};

}  // namespace filprove::keys
