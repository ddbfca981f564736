#include "cli/phases.h"

#include <format>
#include <nlohmann/json.hpp>

#include "base/bytes.h"

namespace filprove::cli {

PhaseSeconds phase_seconds(std::span<const engine::JobSpan> spans) {
  PhaseSeconds phases;
  for (const engine::JobSpan& span : spans) {
    const auto [entry, is_new] = phases.emplace(phase_name(span.phase), 0);
    if (is_new) entry->second = Seconds(engine::covered(spans, {span.phase})).count();
  }
  return phases;
}

Json phases_json(const PhaseSeconds& phases) {
  Json json = Json::object();
  for (const std::string_view name : kPhaseNames) {
    const auto found = phases.find(std::string(name));
    if (found != phases.end()) json[found->first] = found->second;
  }
  return json;
}

void print_phases(const PhaseSeconds& phases, double total_seconds) {
  Table table("lrr");
  table.add({"PHASE", "TIME", "SHARE"});
  const Json ordered = phases_json(phases);
  for (const auto& [name, value] : ordered.items()) {
    const double seconds = value;
    table.add({name, format_duration(Seconds(seconds)),
               std::format("{:.1f}%", 100 * seconds / total_seconds)});
  }
  table.add({"total", format_duration(Seconds(total_seconds))});
  table.print();
}

}  // namespace filprove::cli
