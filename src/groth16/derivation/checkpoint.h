// The unfinished derived key, NAME.derived.partial, from which a derivation resumes. It has the
// version of the key that it becomes:
//
//   bytes  0-15   "filprove-partial"
//   bytes 16-19   the version, big-endian
//   bytes 20-51   the digest of the source key's verifying key, in hex
//   bytes 52-127  zero
//   then the arrays of plan.h, which begin as those of the derived key do
//   then for each piece the checksum of its points, as in derived_file.h; zeros until it is done
//
// Nothing is flushed until the end. Instead a piece counts as done only if its points have their
// checksum, so whatever a crash or a faulty disk took is done again.
#pragma once

#include <filesystem>
#include <optional>
#include <span>

#include "base/file.h"
#include "base/work.h"
#include "groth16/derivation/plan.h"

namespace filprove::groth16::derivation {

class Checkpoint {
 public:
  // That of the checkpoint that is there, if it is for this key; otherwise the newest.
  static uint32_t version_to_make(const std::filesystem::path& derived, const ProvingKey& plain);

  // Opens or makes the file, locks it and reserves all of its space. Starts anew if it is of
  // another key or version. Throws kMachine if the disk is too full or another process has the
  // lock.
  Checkpoint(std::filesystem::path derived, const ProvingKey& plain, const Plan& plan, Work& work);
  Checkpoint(const Checkpoint&) = delete;
  Checkpoint& operator=(const Checkpoint&) = delete;
  // Removes the file if it holds no work.
  ~Checkpoint();

  // Whether the run before had made all points and was stopped while it committed them.
  [[nodiscard]] bool is_sealed() const { return is_sealed_; }
  [[nodiscard]] const InputFile& file() const { return *file_; }

  // The piece's checksum, if it was ever done.
  [[nodiscard]] std::optional<std::string> recorded(uint32_t piece) const;
  void write(uint32_t piece, std::span<const Run> runs, std::span<const uint8_t> points);
  // Forgets all work.
  void discard() { holds_work_ = false; }
  // Makes it the derived key.
  void commit(Work& work);

 private:
  void lock();
  bool resume(Work& work);
  void reserve(Work& work);
  void resize(uint64_t bytes) const;
  void write_at(uint64_t offset, std::span<const uint8_t> bytes) const;
  [[noreturn]] void fail_to(std::string_view verb) const;
  void close();

  std::filesystem::path derived_;
  std::filesystem::path path_;
  const ProvingKey& plain_;
  uint32_t version_;
  uint64_t checksums_at_;
  uint64_t bytes_;
  int descriptor_ = -1;
  std::optional<InputFile> file_;
  bool holds_work_ = true;
  bool is_sealed_ = false;
};

}  // namespace filprove::groth16::derivation
