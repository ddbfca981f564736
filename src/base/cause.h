// The causes of errors that code tells apart.
#pragma once

#include <string_view>

#include "base/error.h"

namespace filprove {

enum class Cause : uint8_t {
  kOther,       // the fault says all that there is to know
  kSystemCall,  // a file could not be opened, read or written, which says nothing of its contents
  kFaultySectors,  // Error::sectors() names them
  kQueueFull,
  kStopping,   // the daemon is draining or shutting down
  kCardTaken,  // another program holds the GPU memory that the work needs
  kCardFull,   // our other keys hold it
  kDeadline,   // the caller's deadline passed
};

// As on the wire, such as "queue_full". An unknown name is kOther.
std::string_view cause_name(Cause cause);
Cause cause_named(std::string_view name);

}  // namespace filprove
