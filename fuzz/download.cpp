// The same bytes as a manifest of keys, and as the record at the end of an unfinished download.
#include <algorithm>
#include <fstream>

#include "keys/fetch/manifest.h"
#include "keys/fetch/partial_download.h"
#include "support/toy_circuit.h"
#include "target.h"

namespace filprove::fuzz {

std::vector<std::string> seeds() {
  return {R"({"a.vk":{"cid":"Qm","sector_size":2048,"digest":")" + std::string(32, 'a') + "\"}}",
          "fpfetch1" + std::string("\0\0\x10\0\1\0\0\0\0\0\0\0", 12)};
}

void try_input(std::string_view input) {
  static const toy::Folder folder;
  std::ofstream(folder / "manifest", std::ios::binary) << input;
  accepts(Fault::kInput, [&] {
    for (const keys::ManifestEntry& entry : keys::read_manifest(folder / "manifest")) {
      require(entry.name.find('/') == std::string::npos, "a name leaves the key folder");
    }
  });

  constexpr std::streamoff kLength = 2'500'000;
  create_directories(folder / "key.download");
  std::ofstream(folder / concat("key.download/", kLength), std::ios::binary).seekp(kLength)
      << input;
  const keys::PartialDownload partial(folder / "key", kLength);
  uint64_t bytes = partial.arrived_bytes();
  for (size_t piece = 0; piece < partial.pieces(); ++piece) {
    const auto [first, end] = partial.missing(piece);
    require(first <= end && end <= kLength, "a piece lies outside the file");
    bytes += end - first;
  }
  require(bytes == kLength, "the pieces do not add up");
}

}  // namespace filprove::fuzz
