#include "engine/key_files.h"

#include <cstdlib>

#include "groth16/derived_key.h"

namespace filprove::engine {
namespace {

namespace fs = std::filesystem;

// A file that cannot be looked at counts as there, so that opening it gives the reason.
bool is_missing(const fs::path& path) {
  std::error_code error;
  return fs::status(path, error).type() == fs::file_type::not_found;
}

void demand_official(const KeyFolder& folder, const groth16::VerifyingKey& key,
                     const fs::path& source, filecoin::CircuitId id, const Catalog& catalog) {
  if (folder.dev_params || is_official(key, id, catalog)) return;
  fail(Fault::kKey, source.string(), " is not the official key for ", id.name(),
       ": its verifying key has the digest ", groth16::key_digest(key.encode()), ", not ",
       catalog.official_key(id).vk_digest,
       ". The chain would reject its proofs; for a development key, give --dev-params");
}

}  // namespace

fs::path default_params_folder() {
  const char* named = std::getenv("FIL_PROOFS_PARAMETER_CACHE");  // NOLINT(concurrency-mt-unsafe)
  if (named != nullptr && *named != '\0') return named;
  const fs::path cuzk = "/data/zk/params";
  return is_missing(cuzk) ? "/var/tmp/filecoin-proof-parameters" : cuzk;
}

KeyFiles key_files(const fs::path& folder, filecoin::CircuitId id, const Catalog& catalog) {
  const filecoin::OfficialKey official = catalog.official_key(id);
  const fs::path params = folder / official.params_name;
  return {params, folder / official.vk_name, groth16::derived_key_path(params)};
}

std::vector<filecoin::CircuitId> circuits_with_keys(const fs::path& folder,
                                                    const Catalog& catalog) {
  std::vector<filecoin::CircuitId> found;
  for (const filecoin::CircuitId id : filecoin::all_circuits()) {
    std::error_code error;
    if (fs::is_regular_file(key_files(folder, id, catalog).params, error)) found.push_back(id);
  }
  return found;
}

bool is_official(const groth16::VerifyingKey& key, filecoin::CircuitId id, const Catalog& catalog) {
  return groth16::key_digest(key.encode()) == catalog.official_key(id).vk_digest;
}

groth16::VerifyingKey read_verifying_key(const KeyFolder& folder, filecoin::CircuitId id,
                                         const Catalog& catalog) {
  const KeyFiles files = key_files(folder.path, id, catalog);
  const fs::path& source = is_missing(files.vk) ? files.params : files.vk;
  if (is_missing(source)) {
    fail(Fault::kKey, "the verifying key for ", id.name(), " is missing: there is no ",
         files.vk.string());
  }
  groth16::VerifyingKey key = groth16::VerifyingKey::read(source);
  demand_official(folder, key, source, id, catalog);
  return key;
}

groth16::ProvingKey open_proving_key(const KeyFolder& folder, filecoin::CircuitId id,
                                     const Catalog& catalog) {
  const KeyFiles files = key_files(folder.path, id, catalog);
  if (is_missing(files.params)) {
    fail(Fault::kKey, "the key for ", id.name(), " is missing: there is no ",
         files.params.string());
  }
  auto key = groth16::ProvingKey::open(files.params, catalog.compiled_circuit(id));
  demand_official(folder, key.vk, files.params, id, catalog);
  if (!is_missing(files.vk) && groth16::VerifyingKey::read(files.vk).encode() != key.vk.encode()) {
    fail(Fault::kKey, files.vk.string(), " does not match the .params file beside it");
  }
  return key;
}

}  // namespace filprove::engine
