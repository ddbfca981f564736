// What the file system says of a circuit's files, without opening them.
#pragma once

#include <cstdint>
#include <filesystem>

#include "keys/folder.h"

namespace filprove::keys {

// Tells one version of a file from the next. All zero for no file.
struct FileId {
  bool operator==(const FileId&) const = default;

  uint64_t device = 0;
  uint64_t inode = 0;
  uint64_t bytes = 0;
  int64_t written_ns = 0;
};

struct FileListing {
  bool operator==(const FileListing&) const = default;
  [[nodiscard]] bool exists() const { return error == 0; }
  // False also when there is no telling, as in a folder that may not be searched.
  [[nodiscard]] bool is_missing() const;

  int error = 0;  // errno
  FileId id;
  int64_t changed_ns = 0;  // also moves with chmod and chown
};

FileListing list_file(const std::filesystem::path& path);

// The marks of an unfinished download of a file: aria2's control file, and the folder in which
// `params fetch` keeps what has arrived.
std::filesystem::path aria2_mark(const std::filesystem::path& file);
std::filesystem::path download_folder(const std::filesystem::path& file);

struct KeyListing {
  bool operator==(const KeyListing&) const = default;

  FileListing params;
  FileListing vk;
  FileListing derived;
  // The mark of an unfinished download of the .params file, or empty. The download folder counts
  // only while there is no whole file.
  std::filesystem::path download;
};

KeyListing list_key(const KeyFiles& files);

// Empty if this process can open the file; otherwise why not, naming the permission if it is that.
std::string why_unreadable(const std::filesystem::path& path);

}  // namespace filprove::keys
