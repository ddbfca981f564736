#include "keys/folder.h"

#include "base/cause.h"
#include "base/environment.h"
#include "groth16/derived_key.h"
#include "keys/listing.h"

namespace filprove::keys {
namespace {

namespace fs = std::filesystem;

bool is_missing(const fs::path& path) { return list_file(path).is_missing(); }

void require_readable(const fs::path& path) {
  if (const std::string why = why_unreadable(path); !why.empty())
    fail(Fault::kKey, Cause::kSystemCall, why);
}

void demand_official(const KeyFolder& folder, const groth16::VerifyingKey& key,
                     const fs::path& source, filecoin::CircuitId id, const Catalog& catalog) {
  if (folder.dev_params || is_official(key, id, catalog)) return;
  fail(Fault::kKey, why_refused(key, source, id, catalog));
}

}  // namespace

fs::path default_params_folder() {
  if (auto named = path_in_environment("FIL_PROOFS_PARAMETER_CACHE"); !named.empty()) return named;
  const fs::path cuzk = "/data/zk/params";
  return is_missing(cuzk) ? "/var/tmp/filecoin-proof-parameters" : cuzk;
}

KeyFiles key_files(const KeyFolder& folder, filecoin::CircuitId id, const Catalog& catalog) {
  const filecoin::OfficialKey official = catalog.official_key(id);
  const fs::path params = folder.path / official.params_name;
  fs::path derived = groth16::derived_key_path(params);
  if (!folder.derived_path.empty()) {
    // One beside the plain key is as good, as when root has derived it for the service.
    const fs::path apart = folder.derived_path / derived.filename();
    if (!is_missing(apart) || !list_file(derived).exists()) derived = apart;
  }
  return {params, folder.path / official.vk_name, derived};
}

bool is_official(const groth16::VerifyingKey& key, filecoin::CircuitId id, const Catalog& catalog) {
  return groth16::key_digest(key.encode()) == catalog.official_key(id).vk_digest;
}

std::string why_refused(const groth16::VerifyingKey& key, const fs::path& source,
                        filecoin::CircuitId id, const Catalog& catalog) {
  return concat(source.string(), " is not the official key for ", id.name(),
                ": its verifying key has the digest ", groth16::key_digest(key.encode()), ", not ",
                catalog.official_key(id).vk_digest,
                ". The chain would reject its proofs; for a development key, give --dev-params");
}

groth16::VerifyingKey read_verifying_key(const KeyFolder& folder, filecoin::CircuitId id,
                                         const Catalog& catalog) {
  const KeyFiles files = key_files(folder, id, catalog);
  const fs::path& source = is_missing(files.vk) ? files.params : files.vk;
  if (is_missing(source)) {
    fail(Fault::kKey, "the verifying key for ", id.name(), " is missing: there is no ",
         files.vk.string());
  }
  require_readable(source);
  groth16::VerifyingKey key = groth16::VerifyingKey::read(source);
  demand_official(folder, key, source, id, catalog);
  return key;
}

groth16::ProvingKey open_proving_key(const KeyFolder& folder, filecoin::CircuitId id,
                                     const Catalog& catalog) {
  const KeyFiles files = key_files(folder, id, catalog);
  if (is_missing(files.params)) {
    fail(Fault::kKey, "the key for ", id.name(), " is missing: there is no ",
         files.params.string());
  }
  require_readable(files.params);
  if (!is_missing(files.vk)) require_readable(files.vk);
  auto key = groth16::ProvingKey::open(files.params, catalog.compiled_circuit(id));
  demand_official(folder, key.vk, files.params, id, catalog);
  if (!is_missing(files.vk) && groth16::VerifyingKey::read(files.vk).encode() != key.vk.encode()) {
    fail_file(Fault::kKey, files.vk.string(), " does not match the .params file beside it");
  }
  return key;
}

}  // namespace filprove::keys
