// What passes over the sector socket: a job with its descriptors one way, then progress and one
// ending the other. Each message is its length in four bytes, and then bincode.
#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "base/error.h"
#include "sectors/job.h"

namespace filprove::frontends::trees {

struct Request {
  sectors::Job job;
  std::string caller;  // such as "lotus"
};

struct Progress {
  bool operator==(const Progress&) const = default;

  std::string task;
  uint64_t done = 0;
  uint64_t total = 0;
};

using Reply = std::variant<Progress, sectors::Roots, Error>;

// Both return false, with errno set, unless the whole message was sent.
[[nodiscard]] bool send_request(int socket, const sectors::Job& job, std::string_view caller);
[[nodiscard]] bool send_reply(int socket, const Reply& reply);

// Collects what arrives on a socket. Its methods throw kInput for anything malformed.
class Inbox {
 public:
  // Never waits. Returns false once the other side has gone.
  bool receive(int socket);
  // Nothing until a whole message is there.
  std::optional<Request> take_request();
  std::optional<Reply> take_reply();

 private:
  std::optional<std::string> take_message();

  std::string bytes_;
  std::vector<Descriptor> descriptors_;
};

}  // namespace filprove::frontends::trees
