// The unfinished files of `params generate` and of deriving.
#pragma once

#include <string_view>
#include <vector>

#include "keys/folder.h"

namespace filprove::keys {

struct PartialFile {
  enum State : uint8_t {
    kInUse,      // a process is writing it
    kResumable,  // the checkpoint of a derivation that has stopped
    kAbandoned,  // of no use to anyone
  };

  // "in use", "resumable" or "abandoned".
  [[nodiscard]] std::string_view state_name() const;

  std::filesystem::path path;
  uint64_t bytes = 0;
  State state = kInUse;
};

// In the folders of plain and of derived keys, by name. A folder that cannot be read has none.
std::vector<PartialFile> partial_files(const KeyFolder& folder);

// Logs what it removes, and what it cannot.
void remove_abandoned_files(const KeyFolder& folder);
// For a derived key that is whole: removes its checkpoint, unless a process is using that.
void remove_checkpoint(const std::filesystem::path& derived);

}  // namespace filprove::keys
