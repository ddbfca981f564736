// A list of parameter files with their addresses and digests, as in Filecoin's parameters.json.
#pragma once

#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <vector>

namespace filprove::keys {

struct ManifestEntry {
  std::string name;    // a plain file name, so it cannot leave the key folder
  std::string cid;     // letters and digits, which follow a gateway's URL
  std::string digest;  // as groth16::key_digest
  uint64_t sector_bytes = 0;

  bool operator==(const ManifestEntry&) const = default;
};
using Manifest = std::vector<ManifestEntry>;

// The .params and .vk files of all circuits.
Manifest official_manifest();

// Throws kInput, naming the entry, if any of it is malformed.
Manifest read_manifest(const std::filesystem::path& path);

// The entries for circuits such as "porep-32g" and sector sizes such as "32g", each once. Throws
// kUsage for a name that is neither, or that the manifest has nothing for.
Manifest select_entries(const Manifest& manifest, std::span<const std::string> names);

}  // namespace filprove::keys
