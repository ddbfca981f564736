#include "groth16/derived_file.h"

#include <atomic>

#include "groth16/key_format.h"

namespace filprove::groth16 {
namespace {

constexpr std::string_view kMagic = "filprove-derived";
constexpr uint32_t kVersion = 1;
constexpr size_t kVersionAt = 16;
constexpr size_t kSourceAt = 20;
constexpr size_t kChecksumAt = 52;
constexpr size_t kDigestLength = 32;

std::string checksum(const InputFile& file, Work& work) {
  constexpr uint64_t kBlock = 4 << 20;
  const uint64_t bytes = file.size() - kDerivedHeaderBytes;
  const uint64_t blocks = (bytes + kBlock - 1) / kBlock;
  std::vector<uint8_t> digests(blocks * kDigestLength);
  std::atomic<uint64_t> done = 0;
  for_pieces(blocks, 16, [&](size_t begin, size_t end) {
    work.checkpoint();
    std::vector<uint8_t> buffer(std::min(kBlock, bytes));
    for (size_t i = begin; i < end; ++i) {
      const auto block = std::span(buffer).first(std::min(kBlock, bytes - (i * kBlock)));
      file.read(kDerivedHeaderBytes + (i * kBlock), block);
      std::ranges::copy(key_digest(block), &digests[i * kDigestLength]);
      work.progress("checking the derived key", done += block.size(), bytes);
    }
  });
  return key_digest(digests);
}

}  // namespace

uint64_t derived_file_bytes(const r1cs::Circuit& circuit) {
  return kDerivedHeaderBytes +
         (G1Affine::kBytes * (uint64_t{circuit.domain()} + circuit.aux + circuit.inputs));
}

void seal_derived_file(OutputFile& file, const VerifyingKey& source, Work& work) {
  std::array<uint8_t, kDerivedHeaderBytes> header{};
  std::ranges::copy(kMagic, header.begin());
  std::ranges::copy(encode_count(kVersion), &header[kVersionAt]);
  std::ranges::copy(key_digest(source.encode()), &header[kSourceAt]);
  std::ranges::copy(checksum(InputFile(file.temporary_path(), Fault::kMachine), work),
                    &header[kChecksumAt]);
  file.write(0, header);
  file.commit();
}

void check_derived_file(const InputFile& file, const ProvingKey& source, Work& work) {
  const std::string name = file.path().string();
  std::array<uint8_t, kDerivedHeaderBytes> bytes{};
  file.read(0, bytes);
  const std::string header(bytes.begin(), bytes.end());
  if (!header.starts_with(kMagic)) fail(Fault::kKey, name, " is not a derived key");
  if (const uint32_t version = read_count(file, kVersionAt); version != kVersion) {
    fail(Fault::kKey, name, " has format version ", version, ", and this build reads ", kVersion);
  }
  if (header.substr(kSourceAt, kDigestLength) != key_digest(source.vk.encode())) {
    fail(Fault::kKey, name, " was derived from another key");
  }
  if (file.size() != derived_file_bytes(*source.circuit)) {
    fail(Fault::kKey, name, " is damaged: it has ", file.size(), " bytes instead of ",
         derived_file_bytes(*source.circuit));
  }
  if (header.substr(kChecksumAt, kDigestLength) != checksum(file, work)) {
    fail(Fault::kKey, name, " is damaged: its checksum does not match");
  }
}

}  // namespace filprove::groth16
