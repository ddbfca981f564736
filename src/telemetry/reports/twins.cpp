#include "telemetry/reports/twins.h"

#include <nlohmann/json.hpp>

namespace filprove::telemetry {
namespace {

constexpr size_t kMinProofs = 5;
constexpr double kMinRatio = 1.1;

double median_at(const std::vector<Json>& speeds, const std::string& pointer) {
  std::vector<double> values;
  for (const Json& speed : speeds) values.push_back(speed.value(Json::json_pointer(pointer), 0.0));
  return median(values);
}

std::string phase_with_largest_rise(const Json& speed, const std::vector<Json>& twins) {
  std::pair<double, std::string> largest;
  for (const auto& [phase, time] : speed.at("phases").items()) {
    if (phase == phase_name(Phase::kQueue) || phase == phase_name(Phase::kKeyLoad)) continue;
    largest = std::max(largest, {time.get<double>() - median_at(twins, "/phases/" + phase), phase});
  }
  return largest.second;
}

}  // namespace

Json slower_than_twins(const Json& hosts) {
  std::map<std::pair<std::string, std::string>, std::vector<Json>> alike;
  for (const Json& host : hosts) {
    for (Json speed : host.value("speeds", Json::array())) {
      if (speed.at("model").is_null() || speed.at("proofs") < kMinProofs) continue;
      speed["host"] = host.at("host");
      alike[std::pair(speed["circuit"].get<std::string>(), speed["model"].get<std::string>())]
          .push_back(speed);
    }
  }
  Json slower = Json::array();
  for (const auto& [name, speeds] : alike) {
    for (size_t i = 0; i < speeds.size(); ++i) {
      std::vector<Json> twins = speeds;
      twins.erase(twins.begin() + static_cast<ptrdiff_t>(i));
      const double usual = median_at(twins, "/working_seconds");
      Json speed = speeds[i];
      if (usual <= 0 || speed["working_seconds"] <= kMinRatio * usual) continue;
      speed["twins"] = twins.size();
      speed["twins_working_seconds"] = usual;
      speed["cause"] = phase_with_largest_rise(speed, twins);
      slower.push_back(std::move(speed));
    }
  }
  return slower;
}

}  // namespace filprove::telemetry
