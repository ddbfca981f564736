#include "filecoin/bincode.h"

#include <cstring>

namespace filprove::filecoin {
namespace {

constexpr size_t kTagBytes = 4;

}  // namespace

std::string_view BincodeReader::take(size_t count) {
  if (count > bytes_.size() - position_) {
    fail(Fault::kInput, "the vanilla proof is truncated: it ends after ", bytes_.size(), " bytes");
  }
  position_ += count;
  return bytes_.substr(position_ - count, count);
}

uint64_t BincodeReader::integer(size_t bytes) {
  uint64_t value = 0;
  std::memcpy(&value, take(bytes).data(), bytes);
  return value;
}

Fr BincodeReader::element() {
  const size_t start = position_;
  Bytes32 bytes;
  std::memcpy(bytes.data(), take(bytes.size()).data(), bytes.size());
  const auto value = Fr::from_bytes(bytes);
  if (!value) fail(Fault::kInput, "the hash at byte ", start, " is not a field element");
  return *value;
}

void BincodeReader::list_of(uint64_t length, std::string_view items) {
  const size_t start = position_;
  const uint64_t stated = integer();
  if (stated == length) return;
  const size_t left = bytes_.size() - position_;
  if (stated > left) {
    fail(Fault::kInput, "the length prefix at byte ", start, " announces ", stated, ' ', items,
         ", but only ", left, " bytes follow");
  }
  fail(Fault::kInput, "the list at byte ", start, " has ", stated, ' ', items,
       ", but this proof type needs ", length);
}

// The root and the leaf come before a path of one part, and after a longer one.
MerkleProof BincodeReader::merkle_proof(const r1cs::TreeShape& tree) {
  const std::vector<PathPart> parts = path_parts(tree);
  if (const uint64_t tag = integer(kTagBytes); tag != parts.size() - 1) {
    fail(Fault::kInput, "the Merkle path at byte ", position_ - kTagBytes, " has tag ", tag,
         ", but this proof type's sector size needs tag ", parts.size() - 1);
  }
  MerkleProof proof;
  const auto read_ends = [&] {
    proof.root = element();
    proof.leaf = element();
  };
  if (parts.size() == 1) read_ends();
  proof.siblings.reserve(tree.siblings);
  for (const PathPart part : parts) {
    list_of(part.size(), "Merkle path levels");
    for (const r1cs::TreeShape::Level& level : part) {
      list_of(level.siblings(), "siblings");
      for (unsigned i = 0; i < level.siblings(); ++i) proof.siblings.push_back(element());
      const uint64_t position = integer();
      if (position > level.siblings()) {
        fail(Fault::kInput, "the Merkle path index at byte ", position_ - sizeof(position), " is ",
             position, ", but a node has ", level.siblings() + 1, " children");
      }
      proof.index |= position << level.shift;
    }
  }
  if (parts.size() > 1) read_ends();
  return proof;
}

void BincodeReader::end() const {
  if (position_ == bytes_.size()) return;
  fail(Fault::kInput, "the vanilla proof is followed by ", bytes_.size() - position_,
       " bytes that do not belong to it");
}

void BincodeWriter::integer(uint64_t value, size_t bytes) {
  bytes_.append(reinterpret_cast<const char*>(&value), bytes);
}

void BincodeWriter::element(const Fr& value) {
  for (const uint64_t limb : value.to_limbs()) integer(limb);
}

void BincodeWriter::merkle_proof(const r1cs::TreeShape& tree, const MerkleProof& proof) {
  const std::vector<PathPart> parts = path_parts(tree);
  integer(parts.size() - 1, kTagBytes);
  const auto write_ends = [&] {
    element(proof.root);
    element(proof.leaf);
  };
  if (parts.size() == 1) write_ends();
  for (const PathPart part : parts) {
    integer(part.size());
    for (const r1cs::TreeShape::Level& level : part) {
      integer(level.siblings());
      for (unsigned i = 0; i < level.siblings(); ++i) {
        element(proof.siblings[level.first_sibling + i]);
      }
      integer(level.position(proof.index));
    }
  }
  if (parts.size() > 1) write_ends();
}

}  // namespace filprove::filecoin
