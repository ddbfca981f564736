// Downloading keys. A file gets its name only after its digest has matched the manifest's.
#pragma once

#include <array>
#include <chrono>
#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "base/work.h"
#include "keys/fetch/manifest.h"

namespace filprove::keys {

// Those of Lotus and Forest, of Curio, and the fallback of the first two.
inline constexpr std::array kDefaultGateways = {
    "https://filecoin-proofs.chainsafe.dev/ipfs/",
    "https://pub-08ae819c828244bdbe5f615fd8c5e144.r2.dev/ipfs/", "https://vault.ezpdpz.net/ipfs/"};

struct FetchSettings {
  // In order of preference. None means IPFS_GATEWAY, or else kDefaultGateways.
  std::vector<std::string> gateways;
  unsigned connections = 8;
  // How often all gateways are tried again, with growing pauses, while nothing arrives.
  unsigned retries = 5;
  // How long a connection may stall.
  std::chrono::seconds patience{30};
};

struct FetchedFile {
  std::string name;
  std::string title;  // "porep-32g .params" for an official name
  uint64_t bytes = 0;
  std::string gateway;  // empty if the file was there already
};

// Brings each entry into `folder` unless it is there with the right digest, the smallest first, and
// reports each. It holds the folder's fetch.lock meanwhile, and needs to write only if a file is
// wanted. After any error, or a kill, the same call resumes. Throws kMachine if the disk or all
// gateways fail, and kKey rather than replace a link.
void fetch_files(const Manifest& entries, const std::filesystem::path& folder,
                 const FetchSettings& settings, Work& work,
                 const std::function<void(const FetchedFile&)>& report);

}  // namespace filprove::keys
