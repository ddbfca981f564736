#include "base/slow_reads.h"

#include <mutex>

namespace filprove {
namespace {

struct Reads {
  std::mutex mutex;
  std::list<const ReadInProgress*> oldest_first;
};

// Never destroyed: a stuck read may return while the process exits.
Reads& reads() {
  static auto* const all = new Reads;
  return *all;
}

}  // namespace

ReadInProgress::ReadInProgress(const std::filesystem::path& path) : path_(path) {
  const std::scoped_lock lock(reads().mutex);
  place_ = reads().oldest_first.insert(reads().oldest_first.end(), this);
}

ReadInProgress::~ReadInProgress() {
  const std::scoped_lock lock(reads().mutex);
  reads().oldest_first.erase(place_);
}

std::vector<std::filesystem::path> ReadInProgress::stuck_for(Clock::duration time) {
  const std::scoped_lock lock(reads().mutex);
  std::vector<std::filesystem::path> files;
  for (const ReadInProgress* read : reads().oldest_first) {
    if (Clock::now() - read->start_ >= time) files.push_back(read->path_);
  }
  return files;
}

}  // namespace filprove
