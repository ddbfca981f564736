// An unfinished download, which outlives the process so that the next one can resume it.
//
// It is NAME.download/LENGTH, beside where NAME will be. With the length as its name, a gateway
// that offers something of another length cannot spoil what has arrived. Format 1:
//
//   LENGTH bytes   the file, with holes
//   8 bytes        "fpfetch1"
//   4 bytes each   for each piece, how many of its first bytes are on the disk; little-endian
//
// Anything else under that name is started afresh. The tail is cut off when all has arrived.
#pragma once

#include <atomic>
#include <cstdint>
#include <filesystem>
#include <set>
#include <span>
#include <vector>

namespace filprove::keys {

// Threads may use different pieces at once. Errors are kMachine.
class PartialDownload {
 public:
  struct Range {
    uint64_t first;
    uint64_t end;
  };

  // The disk space that the download still needs.
  static uint64_t bytes_to_allocate(const std::filesystem::path& target, uint64_t length);
  // The disk space of the unfinished downloads of `target`, of any length.
  static uint64_t bytes_held(const std::filesystem::path& target);
  // Removes those of its unfinished downloads that have none of these lengths.
  static void remove_others(const std::filesystem::path& target, const std::set<uint64_t>& lengths);
  // Removes the unfinished downloads of `target`, of any length.
  static void remove_all(const std::filesystem::path& target);

  PartialDownload(std::filesystem::path target, uint64_t length);
  PartialDownload(const PartialDownload&) = delete;
  PartialDownload& operator=(const PartialDownload&) = delete;
  // Saves the progress. A file without any is removed.
  ~PartialDownload();

  [[nodiscard]] size_t pieces() const { return filled_.size(); }
  [[nodiscard]] Range missing(size_t piece) const;
  [[nodiscard]] uint64_t arrived_bytes() const { return arrived_; }

  // Takes bytes that start at or before what their piece is missing, and skips those it has.
  void write(uint64_t offset, std::span<const uint8_t> bytes);

  // Once all has arrived: cuts off the tail, and returns the path for checking the digest.
  const std::filesystem::path& finish();
  // After finish(), one of these two.
  void commit();
  void discard();

 private:
  bool resume();
  void close_file() const;
  void write_at(uint64_t offset, const void* bytes, size_t count) const;
  void save_progress(size_t first_piece, size_t count) const;
  void check(bool succeeded) const;

  std::filesystem::path target_;
  std::filesystem::path path_;
  uint64_t length_;
  uint64_t piece_bytes_;
  std::vector<uint32_t> filled_;
  std::atomic<uint64_t> arrived_ = 0;
  int descriptor_;
  bool finished_ = false;
};

}  // namespace filprove::keys
