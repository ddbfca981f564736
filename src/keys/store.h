// The open keys, one for each circuit, and the verdicts on their files.
//
// Only the store's own threads touch the key folder: a loader for each circuit that has something
// to open, and a scanner that notices changes. So a folder that hangs holds up only those jobs
// whose key is not open yet. All methods are safe from any thread.
#pragma once

#include <chrono>
#include <memory>
#include <vector>

#include "keys/open_key.h"
#include "keys/state.h"

namespace filprove::keys {

struct StoreSettings {
  KeyFolder folder;
  bool use_derived = true;
  // The circuits for which a missing derived key is worth a warning.
  std::vector<filecoin::CircuitId> worth_deriving;
  // Between two scans of the folder. With zero, files are looked at only when their key is wanted.
  std::chrono::milliseconds scan_interval{};
  // How long a job whose key is open lets the loader look for newer files.
  std::chrono::milliseconds patience{};
};

class KeyStore {
 public:
  struct Known {
    KeyEntry entry;                 // kMissing without a .params file
    std::shared_ptr<OpenKey> open;  // it outlasts its file, until a replacement has opened
    uint64_t version = 0;           // grows whenever the files change
  };

  // Gives the first scan a moment to finish.
  KeyStore(StoreSettings settings, Catalog catalog);
  KeyStore(const KeyStore&) = delete;
  KeyStore& operator=(const KeyStore&) = delete;
  // Leaves behind the threads that are stuck in the file system.
  ~KeyStore();

  // With its derived key if that is there and sound. Throws kKey. While it waits, `work` gets the
  // loader's progress and may stop the wait.
  KeyLease acquire(filecoin::CircuitId id, Work& work);
  // The same, but waits for newer files to open however long that takes.
  KeyLease acquire_newest(filecoin::CircuitId id, Work& work);

  // Retires the circuit's key, and returns it; null if none is open. Throws kResource if in use.
  std::shared_ptr<OpenKey> close(filecoin::CircuitId id);

  // Verdicts. Each retires the key, and lasts until the file that it is about is replaced.
  void condemn(OpenKey& key, const std::string& reason);
  void distrust_derived(OpenKey& key, const std::string& reason);
  // For a kKey error from reading the key's points: the verdict on the file that it names. After an
  // error of the disk there is none, and the files are opened again.
  void blame(OpenKey& key, const Error& error);

  void use_derived(bool use);
  // As of the last look at the files.
  [[nodiscard]] Known known(filecoin::CircuitId id) const;

 private:
  class Shared;
  std::shared_ptr<Shared> shared_;
};

}  // namespace filprove::keys
