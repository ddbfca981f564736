// Joins the many short spans of one base tree into one span for each phase.
#pragma once

#include <algorithm>
#include <initializer_list>
#include <map>

#include "base/mutex.h"
#include "base/work.h"

namespace filprove::sectors {

// A joined span starts with the first of its parts, and lasts as long as at least one was running.
class PhaseTally : public Work {
 public:
  explicit PhaseTally(int base_tree) : base_tree_(base_tree) {}

  // Spans come in the order of their ends.
  void record(const Span& span) override {
    const Lock lock(mutex_);
    Sum& sum =
        sums_.try_emplace(span.phase, Sum{{span.phase, base_tree_, span.start}}).first->second;
    const Clock::time_point end = std::max(span.start + span.duration, sum.end);
    sum.span.duration += end - std::max(span.start, sum.end);
    sum.span.bytes += span.bytes;
    sum.end = end;
  }

  void report(std::initializer_list<Phase> phases, Work& work) {
    const Lock lock(mutex_);
    for (const Phase phase : phases) {
      if (const auto sum = sums_.extract(phase)) work.record(sum.mapped().span);
    }
  }

 private:
  struct Sum {
    Span span;
    Clock::time_point end;
  };

  const int base_tree_;
  Mutex mutex_;
  std::map<Phase, Sum> sums_ GUARDED_BY(mutex_);
};

}  // namespace filprove::sectors
