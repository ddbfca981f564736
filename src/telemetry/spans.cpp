#include "telemetry/spans.h"

#include <algorithm>
#include <vector>

namespace filprove::telemetry {

Clock::duration covered(std::span<const JobSpan> spans, std::initializer_list<Phase> phases) {
  std::vector<std::pair<Clock::time_point, Clock::time_point>> stretches;
  for (const JobSpan& span : spans) {
    if (phases.size() == 0 || std::ranges::find(phases, span.phase) != phases.end()) {
      stretches.emplace_back(span.start, span.start + span.duration);
    }
  }
  std::ranges::sort(stretches);
  Clock::duration sum{};
  Clock::time_point reached = Clock::time_point::min();
  for (const auto& [start, end] : stretches) {
    if (end <= reached) continue;
    sum += end - std::max(start, reached);
    reached = end;
  }
  return sum;
}

}  // namespace filprove::telemetry
