#include "groth16/derived_key.h"

#include "groth16/derived_file.h"
#include "groth16/key_format.h"

namespace filprove::groth16 {

std::filesystem::path derived_key_path(const std::filesystem::path& params) {
  return std::filesystem::path(params).replace_extension(".derived");
}

std::filesystem::path checkpoint_path(const std::filesystem::path& derived) {
  return derived.string() + ".partial";
}

ProvingKey open_derived_key(const ProvingKey& plain, const std::filesystem::path& path) {
  const auto file = std::make_shared<const InputFile>(path, Fault::kKey);
  const uint32_t version = check_derived_header(*file, plain);

  const r1cs::Circuit& circuit = *plain.circuit;
  const uint64_t l_offset = kDerivedHeaderBytes + (G1Affine::kBytes * circuit.domain());
  ProvingKey key = plain;
  key.derived_file = file;
  if (version == kSuffixSumsVersion) return key;
  key.derived_version = version;
  // Past the last row a and b are zero, so those points of H are never needed.
  key.queries[kH] = {file, kDerivedHeaderBytes, circuit.rows};
  key.queries[kL] = {file, l_offset, circuit.aux};
  key.l_inputs.resize(circuit.inputs);
  read_points(*file, l_offset + (G1Affine::kBytes * circuit.aux), std::span(key.l_inputs));
  return key;
}

ProvingKey with_derived_key(const ProvingKey& plain, const std::filesystem::path& path,
                            Work& work) {
  ProvingKey key = open_derived_key(plain, path);
  check_derived_points(*key.derived_file, work);
  return key;
}

}  // namespace filprove::groth16
