// The socket pairs between the relays and gRPC. gRPC closes its end on its own threads, some time
// after the relay has gone, so a limit on connections alone would not bound the descriptors.
#pragma once

#include <sys/types.h>

#include <functional>
#include <vector>

#include "base/descriptor.h"
#include "base/work.h"

namespace filprove::frontends {

// For the acceptor's thread only.
class SocketPairs {
 public:
  // How soon open() is worth calling again when it gave nothing.
  static constexpr std::chrono::milliseconds kRetry{10};

  // `serve` is given gRPC's end of each pair.
  SocketPairs(size_t most_open, std::function<void(Descriptor)> serve)
      : most_open_(most_open), serve_(std::move(serve)) {}

  // The relay's end of a new pair. Empty while gRPC holds `most_open` ends, or while the system has
  // no descriptors to give.
  Descriptor open();

 private:
  // The inode tells a socket from a later file with the same number.
  struct ServedEnd {
    int number;
    ino_t inode;
  };

  bool has_room();

  const size_t most_open_;
  const std::function<void(Descriptor)> serve_;
  std::vector<ServedEnd> served_;
  Clock::time_point next_count_;
  Clock::time_point next_warning_;
};

}  // namespace filprove::frontends
