#include "groth16/derived_file.h"

#include <atomic>

#include "groth16/key_format.h"
#include "groth16/row_offsets.h"
#include "groth16/suffix_sums.h"

namespace filprove::groth16 {
namespace {

constexpr size_t kVersionAt = 16;
constexpr size_t kSourceAt = 20;
constexpr size_t kChecksumAt = 52;
constexpr size_t kDigestLength = 32;
constexpr uint64_t kBlock = 4 << 20;

// Of the points up to byte `end`.
std::string checksum(const InputFile& file, uint64_t end, Work& work) {
  const uint64_t bytes = end - kDerivedHeaderBytes;
  const uint64_t blocks = (bytes + kBlock - 1) / kBlock;
  std::vector<uint8_t> digests(blocks * kDigestLength);
  std::atomic<uint64_t> done = 0;
  for_pieces(blocks, 16, [&](size_t first, size_t last) {
    work.checkpoint();
    std::vector<uint8_t> buffer(std::min(kBlock, bytes));
    for (size_t i = first; i < last; ++i) {
      const auto block = std::span(buffer).first(std::min(kBlock, bytes - (i * kBlock)));
      file.read(kDerivedHeaderBytes + (i * kBlock), block);
      std::ranges::copy(key_digest(block), &digests[i * kDigestLength]);
      work.progress("checking the derived key", done += block.size(), bytes);
    }
  });
  return key_digest(digests);
}

std::string header_for(const InputFile& file, uint64_t end, const VerifyingKey& source,
                       uint32_t version, Work& work) {
  std::string header(kDerivedHeaderBytes, '\0');
  std::ranges::copy(kDerivedMagic, header.begin());
  std::ranges::copy(encode_count(version), &header[kVersionAt]);
  std::ranges::copy(key_digest(source.encode()), &header[kSourceAt]);
  std::ranges::copy(checksum(file, end, work), &header[kChecksumAt]);
  return header;
}

std::string read_header(const InputFile& file) {
  std::array<uint8_t, kDerivedHeaderBytes> bytes{};
  file.read(0, bytes);
  return {bytes.begin(), bytes.end()};
}

}  // namespace

uint64_t derived_file_bytes(const r1cs::Circuit& circuit) {
  return derived_file_bytes(circuit, takes_suffix_sums(circuit) ? kSuffixSumsVersion : 1);
}

uint64_t derived_file_bytes(const r1cs::Circuit& circuit, uint32_t version) {
  if (version == kSuffixSumsVersion) return kDerivedHeaderBytes + suffix_sums_bytes(circuit);
  return kDerivedHeaderBytes +
         (G1Affine::kBytes * (uint64_t{circuit.domain()} + circuit.aux + circuit.inputs));
}

std::string points_checksum(std::span<const uint8_t> points) {
  std::vector<uint8_t> digests((points.size() + kBlock - 1) / kBlock * kDigestLength);
  for_pieces(points.size(), kBlock, [&](size_t begin, size_t end) {
    std::ranges::copy(key_digest(points.subspan(begin, end - begin)),
                      &digests[begin / kBlock * kDigestLength]);
  });
  return key_digest(digests);
}

std::string derived_header(const InputFile& file, const ProvingKey& source, uint32_t version,
                           Work& work) {
  return header_for(file, derived_file_bytes(*source.circuit, version), source.vk, version, work);
}

void seal_derived_file(OutputFile& file, const VerifyingKey& source, uint32_t version, Work& work) {
  const InputFile written(file.temporary_path(), Fault::kMachine);
  const std::string header = header_for(written, written.size(), source, version, work);
  file.write(0, {reinterpret_cast<const uint8_t*>(header.data()), header.size()});
  file.commit();
}

uint32_t check_derived_header(const InputFile& file, const ProvingKey& source) {
  const std::string name = file.path().string();
  const std::string header = read_header(file);
  if (!header.starts_with(kDerivedMagic)) fail_file(Fault::kKey, name, " is not a derived key");
  const uint32_t version = read_count(file, kVersionAt);
  const uint32_t newest = newest_derived_version(*source.circuit);
  const bool has_sums = takes_suffix_sums(*source.circuit);
  if ((version == 0 || version > newest) && !(has_sums && version == kSuffixSumsVersion)) {
    fail_file(Fault::kKey, name, " has format version ", version, ", and this build reads up to ",
              has_sums ? kSuffixSumsVersion : newest);
  }
  if (header.substr(kSourceAt, kDigestLength) != key_digest(source.vk.encode())) {
    fail_file(Fault::kKey, name, " was derived from another key");
  }
  if (file.size() != derived_file_bytes(*source.circuit, version)) {
    fail_file(Fault::kKey, name, " is damaged: it has ", file.size(), " bytes instead of ",
              derived_file_bytes(*source.circuit, version));
  }
  return version;
}

void check_derived_points(const InputFile& file, Work& work) {
  if (read_header(file).substr(kChecksumAt, kDigestLength) != checksum(file, file.size(), work)) {
    fail_file(Fault::kKey, file.path().string(), " is damaged: its checksum does not match");
  }
}

}  // namespace filprove::groth16
