#include "engine/jobs/line.h"

#include <utility>

namespace filprove::engine {

Line::Place::Place(Line& line, Rank rank) : line_(line) {
  const std::scoped_lock lock(line_.mutex_);
  rank_ = line_.ranks_.insert(rank);
}

Line::Place::~Place() {
  const std::scoped_lock lock(line_.mutex_);
  line_.ranks_.erase(rank_);
  line_.moved_.notify_all();
}

void Line::Place::wait(const std::stop_token& stop) {
  std::unique_lock lock(line_.mutex_);
  line_.moved_.wait(lock, stop, [&] {
    return std::cmp_less(std::distance(line_.ranks_.begin(), rank_), line_.width_);
  });
}

}  // namespace filprove::engine
