// Passing the listening sockets from a running daemon to the one that replaces it.
//
// The two meet on an abstract Unix socket that is named after the gRPC address. Each must run as
// the other's user, or as root. The messages of version 1:
//
//   old to new   "filprove handover 1", then a line "ROLE systemd|own" for each attached socket
//   new to old   "accepting", once it does. Until then the old daemon goes on as before
//   old to new   having given up the meeting place, sends the first message of overlap.h
#pragma once

#include <optional>
#include <string>

#include "frontends/sockets.h"

namespace filprove::daemon {

// The running daemon's side. It never blocks.
class HandoverOffer {
 public:
  explicit HandoverOffer(frontends::Sockets& sockets);

  // Takes the exchange as far as it can go now. Once a successor accepts calls, it returns the
  // connection to it, and is of no more use.
  Descriptor advance();

 private:
  void open_meeting_place();
  void greet_successor();

  frontends::Sockets& sockets_;
  const std::string name_;
  Descriptor meeting_place_;
  Descriptor successor_;
  bool has_warned_ = false;
};

// The new daemon's side. Dropping it before finish() leaves the old daemon as it was.
class Takeover {
 public:
  // Nothing if no filprove listens on the address. Throws kMachine if it does not hand over.
  static std::optional<Takeover> begin(const frontends::Address& address,
                                       frontends::Sockets& sockets);
  // Tells the old daemon to drain, and returns the connection to it. Call once the sockets are
  // being served.
  Descriptor finish();

  [[nodiscard]] int old_process() const { return old_process_; }

 private:
  Takeover(Descriptor connection, int old_process)
      : connection_(std::move(connection)), old_process_(old_process) {}

  Descriptor connection_;
  int old_process_;
};

}  // namespace filprove::daemon
