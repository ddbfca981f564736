#include "keys/check.h"

#include <algorithm>

#include "groth16/derived_file.h"
#include "groth16/derived_key.h"

namespace filprove::keys {
namespace {

template <class Group>
void read_every_point(const groth16::PointArray& array, std::string_view task, Work& work) {
  constexpr uint32_t kChunk = 1 << 18;
  std::vector<Affine<Group>> points;
  for (uint32_t first = 0; first < array.count; first += kChunk) {
    points.resize(std::min(kChunk, array.count - first));
    array.read<Group>(first, points);
    work.progress(task, first + points.size(), array.count);
  }
}

void require_digest(const std::filesystem::path& path, std::string_view published, Work& work) {
  const std::string digest = groth16::key_digest(InputFile(path, Fault::kKey), work);
  if (digest != published) {
    fail_file(Fault::kKey, path.string(), " has the digest ", digest, ", but the published one is ",
              published, "; fetch the file again");
  }
}

}  // namespace

std::string check_key(const KeyFolder& folder, const KeyEntry& entry, Work& work) {
  const filecoin::OfficialKey official = filecoin::official_key(entry.id);
  std::ignore = read_verifying_key(folder, entry.id);
  if (entry.has_vk && entry.is_official) require_digest(entry.files.vk, official.vk_digest, work);
  if (!entry.has_params) return concat(state_name(entry.state), " .vk, without a .params file");

  const groth16::ProvingKey key = open_proving_key(folder, entry.id);
  std::string finding = "the digest is the published one";
  if (entry.is_official) {
    require_digest(entry.files.params, official.params_digest, work);
  } else {
    finding = "a development key has no published digest; every point is on the curve";
    const std::string task = "reading the points of " + entry.id.name();
    for (const groth16::Query query : {groth16::kH, groth16::kL, groth16::kA, groth16::kB1}) {
      read_every_point<Group1>(key.queries.at(query), task, work);
    }
    read_every_point<Group2>(key.queries.at(groth16::kB2), task, work);
  }
  if (!entry.has_derived) return finding;
  groth16::with_derived_key(key, entry.files.derived, work);
  return finding + "; the derived key is intact";
}

}  // namespace filprove::keys
