#include "engine/outcome.h"

#include <array>

namespace filprove::engine {

std::string_view priority_name(Priority priority) {
  static constexpr auto kNames =
      std::to_array<std::string_view>({"default", "low", "normal", "high", "critical"});
  return kNames.at(static_cast<size_t>(priority));
}

}  // namespace filprove::engine
