// Tells a disk that hangs from other kinds of stall.
#pragma once

#include <filesystem>
#include <list>
#include <vector>

#include "base/work.h"

namespace filprove {

// Marks a read for as long as it lives. InputFile does this for each of its own.
class ReadInProgress {
 public:
  explicit ReadInProgress(const std::filesystem::path& path);
  ReadInProgress(const ReadInProgress&) = delete;
  ReadInProgress& operator=(const ReadInProgress&) = delete;
  ~ReadInProgress();

  // The files of the reads in the process that have lasted this long.
  static std::vector<std::filesystem::path> stuck_for(Clock::duration time);

 private:
  const std::filesystem::path& path_;
  const Clock::time_point start_ = Clock::now();
  std::list<const ReadInProgress*>::iterator place_;
};

}  // namespace filprove
