// A waiting list in order of rank, of which only the first `width` entries may proceed.
#pragma once

#include <condition_variable>
#include <mutex>
#include <set>
#include <stop_token>

#include "engine/jobs/rank.h"

namespace filprove::engine {

// A job that proceeds keeps its place until it leaves. So a job waits only for those that rank
// before it, never for one of lower priority.
class Line {
 public:
  class Place {
   public:
    Place(Line& line, Rank rank);
    Place(const Place&) = delete;
    Place& operator=(const Place&) = delete;
    ~Place();

    // Returns when it is this place's turn, or when stopped.
    void wait(const std::stop_token& stop);

   private:
    Line& line_;
    std::multiset<Rank>::iterator rank_;
  };

  explicit Line(size_t width) : width_(width) {}
  [[nodiscard]] size_t width() const { return width_; }

 private:
  size_t width_;
  std::mutex mutex_;
  std::condition_variable_any moved_;
  std::multiset<Rank> ranks_;
};

}  // namespace filprove::engine
