// One of a sector's files, as an array of nodes behind an open descriptor.
#pragma once

#include <filesystem>
#include <span>
#include <string>

#include "base/descriptor.h"
#include "math/tree_hasher.h"

namespace filprove::sectors {

// Positions and lengths count nodes. Safe from any number of threads. Errors name the file. They
// carry kInput if it cannot be read or holds the wrong thing, and kMachine if it cannot be written.
class NodeFile {
 public:
  NodeFile() = default;
  // It must be a regular file. The name serves only for messages.
  NodeFile(Descriptor descriptor, std::string name);
  static NodeFile to_read(const std::filesystem::path& path);
  // Creates it if need be, and keeps what it holds.
  static NodeFile to_write(const std::filesystem::path& path);
  // One that no folder holds.
  static NodeFile in_memory(std::string name);

  explicit operator bool() const { return static_cast<bool>(descriptor_); }
  [[nodiscard]] int descriptor() const { return descriptor_.get(); }
  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] uint64_t bytes() const;
  [[nodiscard]] bool is_same_file(const NodeFile& other) const;
  void require_length(uint64_t nodes) const;

  void read(uint64_t first, std::span<Node> out) const;
  // These two also require the nodes to be field elements.
  void read_elements(uint64_t first, std::span<Node> out) const;
  [[nodiscard]] Fr element(uint64_t position) const;
  // Reads go past the page cache where the file system allows that. They must then cover whole
  // pages of the file and of memory. Returns whether they do go past it.
  bool set_direct(bool direct) const;  // NOLINT(*-nodiscard)

  // Sets the length, and takes the room on the disk.
  void reserve(uint64_t nodes) const;
  // Large writes do not stay in the page cache.
  void write(uint64_t first, std::span<const Node> nodes) const;
  void flush() const;

 private:
  [[noreturn]] void fail_to_write() const;

  Descriptor descriptor_;
  std::string name_;
  bool is_in_memory_ = false;
};

}  // namespace filprove::sectors
