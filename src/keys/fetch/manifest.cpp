#include "keys/fetch/manifest.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <cctype>
#include <nlohmann/json.hpp>

#include "base/file.h"
#include "filecoin/circuit_id.h"
#include "filecoin/excerpt.h"
#include "filecoin/sector.h"

namespace filprove::keys {
namespace {

using Json = nlohmann::json;

bool is_made_of(std::string_view text, std::string_view punctuation) {
  return !text.empty() && std::ranges::all_of(text, [&](unsigned char c) {
    return std::isalnum(c) != 0 || punctuation.find(static_cast<char>(c)) != std::string_view::npos;
  });
}

std::string text_field(const Json& fields, const char* key) {
  const auto found = fields.find(key);
  if (found == fields.end() || !found->is_string()) fail(Fault::kInput, "has no text in ", key);
  return found->get<std::string>();
}

ManifestEntry read_entry(const std::string& name, const Json& fields) {
  // The endings keep a name apart from the lock, unfinished downloads and derived keys.
  if (!is_made_of(name, "-_.") || !(name.ends_with(".params") || name.ends_with(".vk"))) {
    fail(Fault::kInput, "is not a plain file name that ends in .params or .vk");
  }
  ManifestEntry entry{name, text_field(fields, "cid"), text_field(fields, "digest")};
  if (!is_made_of(entry.cid, "-_")) fail(Fault::kInput, "has a cid that is not letters and digits");
  absl::AsciiStrToLower(&entry.digest);
  if (entry.digest.size() != 32 ||
      entry.digest.find_first_not_of("0123456789abcdef") != std::string::npos) {
    fail(Fault::kInput, "has a digest that is not 32 hex digits");
  }
  const auto size = fields.find("sector_size");
  if (size == fields.end() || !size->is_number_unsigned()) {
    fail(Fault::kInput, "has no number in sector_size");
  }
  entry.sector_bytes = size->get<uint64_t>();
  return entry;
}

Manifest entries_for(const Manifest& manifest, const std::string& name) {
  Manifest found = manifest;
  const auto size = std::ranges::find(filecoin::kSectorSizes, name, &filecoin::SectorSize::id);
  if (size != filecoin::kSectorSizes.end()) {
    // The published manifest also has keys of a circuit that the chain does not use.
    std::erase_if(found, [&](const auto& entry) {
      return entry.sector_bytes != size->bytes ||
             entry.name.starts_with("v28-empty-sector-update-poseidon-");
    });
    return found;
  }
  if (name.find('-') == std::string::npos) {
    fail(Fault::kUsage, filecoin::excerpt(name),
         " is neither a sector size (2KiB, 8MiB, 512MiB, 32GiB, 64GiB) nor a circuit, such as "
         "porep-32g");
  }
  const filecoin::OfficialKey key = filecoin::official_key(filecoin::CircuitId::parse(name));
  std::erase_if(found, [&](const auto& entry) {
    return entry.name != key.params_name && entry.name != key.vk_name;
  });
  return found;
}

}  // namespace

Manifest read_manifest(const std::filesystem::path& path) {
  Json json;
  try {
    json = Json::parse(read_file(path));
  } catch (const Json::parse_error& error) {
    fail(Fault::kInput, path.string(), " is not JSON in UTF-8: see its byte ", error.byte);
  } catch (const Json::out_of_range&) {
    fail(Fault::kInput, path.string(), " holds a number that is too large");
  }
  if (!json.is_object()) {
    fail(Fault::kInput, path.string(), " is not a manifest, which maps each file's name to its ",
         "cid, digest and sector_size");
  }
  Manifest manifest;
  for (const auto& [name, fields] : json.items()) {
    try {
      manifest.push_back(read_entry(name, fields));
    } catch (const Error& error) {
      fail(Fault::kInput, path.string(), ": the entry ", filecoin::excerpt(name), ' ',
           error.what());
    }
  }
  return manifest;
}

Manifest select_entries(const Manifest& manifest, std::span<const std::string> names) {
  Manifest selected;
  for (const std::string& name : names) {
    const Manifest found = entries_for(manifest, name);
    if (found.empty()) fail(Fault::kUsage, "the manifest lists no file for ", name);
    for (const ManifestEntry& entry : found) {
      if (std::ranges::find(selected, entry) == selected.end()) selected.push_back(entry);
    }
  }
  return selected;
}

}  // namespace filprove::keys
