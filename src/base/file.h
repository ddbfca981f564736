// Reading and writing files, with errors that name the path.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "base/error.h"

namespace filprove {

// A regular file, read by position from any number of threads. It is never mapped: a mapped file
// that shrinks would kill the process, and its pages would count as our memory.
class InputFile {
 public:
  // Errors, now and later, carry `fault`.
  InputFile(std::filesystem::path path, Fault fault);
  InputFile(const InputFile&) = delete;
  InputFile& operator=(const InputFile&) = delete;
  ~InputFile();

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  [[nodiscard]] uint64_t size() const { return size_; }
  // Fills all of `out`, or throws.
  void read(uint64_t offset, std::span<uint8_t> out) const;

 private:
  std::filesystem::path path_;
  Fault fault_;
  int descriptor_;
  uint64_t size_ = 0;
};

// A file that appears under its name only when it is complete. Written by position, from any
// number of threads.
class OutputFile {
 public:
  enum class IfExists : uint8_t { kReplace, kFail };

  OutputFile(std::filesystem::path path, IfExists if_exists);
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  // Without a commit, nothing is left behind.
  ~OutputFile();

  // Sets the length ahead of time, which lets threads write side by side.
  void resize(uint64_t size);
  void write(uint64_t offset, std::span<const uint8_t> bytes) const;
  // Where the bytes are until the commit.
  [[nodiscard]] const std::filesystem::path& temporary_path() const { return temporary_; }
  // Flushes to the disk and gives the file its name.
  void commit();

 private:
  std::filesystem::path path_;
  std::filesystem::path temporary_;
  IfExists if_exists_;
  int descriptor_ = -1;
  uint64_t size_ = 0;
};

// Writes all of `bytes` at that position. False, with errno set, if it cannot.
[[nodiscard]] bool write_all(int descriptor, uint64_t offset, std::span<const uint8_t> bytes);

// The whole of a file or pipe. Throws kInput.
std::string read_file(const std::filesystem::path& path);

// Replaces a regular file atomically; writes straight into a pipe or a device.
// A regular file has `permissions` before it has any contents.
void write_file(const std::filesystem::path& path, std::string_view contents,
                std::optional<std::filesystem::perms> permissions = {});

}  // namespace filprove
