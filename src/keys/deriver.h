// Deriving the keys of a folder: one on request, or several in the background.
#pragma once

#include <chrono>
#include <memory>
#include <stop_token>
#include <vector>

#include "groth16/derivation/derive.h"
#include "keys/derivation_status.h"
#include "keys/folder.h"

namespace filprove::keys {

// Whether a derived key saves a GPU seconds on each proof. A PoSt gains 3% at most, and the proofs
// of small sectors take a tenth of a second as it is.
bool deriving_pays(filecoin::CircuitId id);

// Makes the folder of `path` if need be, clears it of abandoned files, and derives the key.
void derive_into(const KeyFolder& folder, const groth16::ProvingKey& plain,
                 const std::filesystem::path& path, const groth16::RunProgram& run, Work& work);

// A thread that gives each of some circuits an intact derived key, one after another, and again
// whenever one is lost or damaged. Like a key store's threads it may hang in the file system
// without holding up anyone.
class Deriver {
 public:
  struct Settings {
    KeyFolder folder;
    std::vector<filecoin::CircuitId> circuits;
    std::chrono::milliseconds scan_interval{};
    std::chrono::milliseconds retry_interval{};  // after a failure
  };
  // As groth16::RunProgram. It must throw kCancelled soon after a stop is requested.
  using Run =
      std::function<void(filecoin::CircuitId, const groth16::ProgramCall&, std::stop_token)>;

  Deriver(Settings settings, Catalog catalog, Run run);
  Deriver(const Deriver&) = delete;
  Deriver& operator=(const Deriver&) = delete;
  // When it returns, `run` is not running and is never called again.
  ~Deriver();

  // For good, and without waiting. The checkpoint stays.
  void request_stop();
  // For each circuit, in the order of the settings.
  [[nodiscard]] std::vector<DerivationStatus> status() const;

 private:
  class Shared;
  std::shared_ptr<Shared> shared_;
};

}  // namespace filprove::keys
