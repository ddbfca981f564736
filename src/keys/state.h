// The state of a circuit's key files. Commands and the daemon all take it from here.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "keys/folder.h"
#include "keys/listing.h"

namespace filprove::keys {

enum class KeyState : uint8_t {
  kMissing,
  kArriving,     // a download has not finished
  kUnreadable,   // by this process, for lack of permission or for an error of the disk
  kDamaged,      // short, corrupt, or made for another circuit
  kRefused,      // sound, but not the official key, and development keys are not accepted
  kDevelopment,  // the same, where they are
  kOfficial,     // by its verifying key's digest
};

// "missing", "arriving", "unreadable", "damaged", "refused", "development" or "official".
std::string_view state_name(KeyState state);
inline bool is_usable(KeyState state) { return state >= KeyState::kDevelopment; }

struct KeyEntry {
  [[nodiscard]] bool is_present() const { return state != KeyState::kMissing; }

  filecoin::CircuitId id;
  KeyFiles files;
  KeyState state = KeyState::kMissing;  // of the .params file; without one, of the .vk file
  std::string problem;                  // empty if it is usable
  bool has_params = false;
  bool has_vk = false;
  bool has_derived = false;
  uint64_t params_bytes = 0;
  bool is_official = false;
};

struct Inspection {
  KeyEntry entry;
  KeyListing listing;  // as it was both before and after the files were opened
  // Set if the .params file opens and is accepted, even while it is arriving.
  std::optional<groth16::ProvingKey> plain;
};

// Opens the files and compares their array lengths with the circuit, without reading the arrays.
Inspection inspect_key(const KeyFolder& folder, filecoin::CircuitId id,
                       const Catalog& catalog = Catalog::filecoin());

inline KeyEntry survey_key(const KeyFolder& folder, filecoin::CircuitId id) {
  return inspect_key(folder, id).entry;
}
// All twenty.
std::vector<KeyEntry> survey_keys(const KeyFolder& folder, Work& work);

}  // namespace filprove::keys
