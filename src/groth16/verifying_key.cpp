#include "groth16/verifying_key.h"

#include "groth16/key_format.h"

namespace filprove::groth16 {
namespace {

constexpr uint64_t kCountOffset = VerifyingKey::file_bytes(0) - sizeof(uint32_t);

// The fixed points, in the file's order.
template <class Key, class Visit>
void for_fixed_points(Key& key, Visit visit) {
  visit(key.alpha_g1);
  visit(key.beta_g1);
  visit(key.beta_g2);
  visit(key.gamma_g2);
  visit(key.delta_g1);
  visit(key.delta_g2);
}

}  // namespace

VerifyingKey VerifyingKey::read(const InputFile& file) {
  const uint32_t inputs = read_count(file, kCountOffset);
  // The largest circuit has 25,840 inputs.
  constexpr uint32_t kMaxInputs = 1 << 20;
  if (inputs == 0 || inputs > kMaxInputs) {
    fail_file(Fault::kKey, file.path().string(), " is not a key: it claims ", inputs,
              " public inputs");
  }
  if (file.size() < file_bytes(inputs)) {
    fail_file(Fault::kKey, file.path().string(), " is too short: it has ", file.size(),
              " bytes, and its verifying key alone needs ", file_bytes(inputs));
  }

  VerifyingKey key;
  uint64_t offset = 0;
  for_fixed_points(key, [&]<class Group>(Affine<Group>& point) {
    read_points(file, offset, std::span<Affine<Group>>(&point, 1));
    if (point.is_identity()) {
      fail_file(Fault::kKey, file.path().string(), " is corrupt: the point at byte ", offset,
                " is the identity");
    }
    offset += Affine<Group>::kBytes;
  });
  key.ic.resize(inputs);
  read_points(file, file_bytes(0), std::span(key.ic));
  return key;
}

VerifyingKey VerifyingKey::read(const std::filesystem::path& path) {
  return read(InputFile(path, Fault::kKey));
}

std::vector<uint8_t> VerifyingKey::encode() const {
  std::vector<uint8_t> bytes(file_bytes(ic.size()));
  std::span<uint8_t> rest = bytes;
  const auto put = [&]<class Group>(const Affine<Group>& point) {
    point.encode(rest.first<Affine<Group>::kBytes>());
    rest = rest.subspan(Affine<Group>::kBytes);
  };
  for_fixed_points(*this, put);
  std::ranges::copy(encode_count(ic.size()), rest.begin());
  rest = rest.subspan(sizeof(uint32_t));
  for (const G1Affine& point : ic) put(point);
  return bytes;
}

}  // namespace filprove::groth16
