// New files in a sector's cache folder, which get their names only when all are complete.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "sectors/node_file.h"

namespace filprove::sectors {

// A draft is called NAME.partial, so a later run replaces what a killed one left. The draft of
// p_aux is also the folder's lock.
class Drafts {
 public:
  // Waits while another run has the folder.
  Drafts(std::filesystem::path folder, Work& work);
  Drafts(const Drafts&) = delete;
  Drafts& operator=(const Drafts&) = delete;
  // Removes those that were not committed.
  ~Drafts();

  // Another descriptor for the lock.
  [[nodiscard]] NodeFile lock() const;
  // Whoever writes the file flushes it too.
  NodeFile add(const std::string& name);
  void add(const std::string& name, std::string_view contents);
  // Gives all their names, and p_aux last, so that a folder with a new p_aux is whole.
  void commit(std::span<const Node> p_aux);

 private:
  [[nodiscard]] std::filesystem::path draft_path(std::string_view name) const;
  void rename(const std::string& name) const;
  void flush_folder() const;

  std::filesystem::path folder_;
  NodeFile p_aux_;
  std::vector<std::string> names_;
};

}  // namespace filprove::sectors
