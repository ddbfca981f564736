#include "engine/outcome.h"

#include <algorithm>
#include <array>

namespace filprove::engine {

std::string_view priority_name(Priority priority) {
  static constexpr auto kNames =
      std::to_array<std::string_view>({"default", "low", "normal", "high", "critical"});
  return kNames.at(static_cast<size_t>(priority));
}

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

Clock::duration Outcome::queue_time() const { return covered(spans, {Phase::kQueue}); }

Clock::duration Outcome::key_time() const { return covered(spans, {Phase::kKeyLoad}); }

Clock::duration Outcome::synthesis_time() const {
  return covered(spans, {Phase::kParse, Phase::kWitness});
}

Clock::duration Outcome::device_time() const {
  return covered(spans, {Phase::kUpload, Phase::kEvaluate, Phase::kNtt, Phase::kMsmH,
                         Phase::kMsmBits, Phase::kMsmG1, Phase::kMsmG2});
}

}  // namespace filprove::engine
