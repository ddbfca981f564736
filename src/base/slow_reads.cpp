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

std::optional<std::filesystem::path> ReadInProgress::stuck_for(Clock::duration time) {
  const std::scoped_lock lock(reads().mutex);
  if (reads().oldest_first.empty()) return std::nullopt;
  const ReadInProgress& oldest = *reads().oldest_first.front();
  return Clock::now() - oldest.start_ >= time ? std::optional(oldest.path_) : std::nullopt;
}

}  // namespace filprove
