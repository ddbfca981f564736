#include "frontends/web/history_routes.h"

#include <atomic>
#include <nlohmann/json.hpp>
#include <set>
#include <thread>

#include "base/text.h"
#include "telemetry/history/json.h"

namespace filprove::frontends {
namespace {

using telemetry::HistoryReader;
using telemetry::Json;

// A disk that stalls keeps this many threads of the history's own, and none of the listener's.
constexpr int kMaxReaders = 8;
constexpr std::chrono::seconds kLongestRead{3};
constexpr int64_t kMaxJobs = 1000;

// What a route reads. The methods throw kUsage for a malformed parameter.
struct Question {
  [[nodiscard]] std::string text(const std::string& name) const {
    const auto found = parameters.find(name);
    return found == parameters.end() ? "" : found->second;
  }
  [[nodiscard]] int64_t number(const std::string& name, int64_t otherwise) const {
    const std::string digits = text(name);
    if (digits.empty()) return otherwise;
    const auto value = whole_number<int64_t>(digits);
    if (!value || *value < 0) {
      fail(Fault::kUsage, name, " must be a whole number");
    }
    return *value;
  }
  [[nodiscard]] telemetry::Period period() const {
    return telemetry::Period::parse(text("since"), text("until"), telemetry::wall_now());
  }

  std::map<std::string, std::string> parameters;
  std::filesystem::path state_folder;
};

std::string dump(const Json& value) {
  return value.dump(-1, ' ', false, Json::error_handler_t::replace);
}

std::string list_jobs(HistoryReader& history, const Question& question) {
  const telemetry::JobFilter filter{
      .period = question.period(),
      .text = question.text("search"),
      .outcome = question.text("outcome"),
      .circuit = question.text("circuit"),
      .only_slow = question.number("slow", 0) != 0,
      .limit = static_cast<size_t>(std::min(question.number("limit", 20), kMaxJobs))};
  std::set<std::string> circuits;
  for (const telemetry::Series& series : history.all_series()) circuits.insert(series.circuit);
  return dump({{"jobs", as_json(history.list(filter))}, {"circuits", circuits}});
}

telemetry::Entry find_job(HistoryReader& history, const Question& question) {
  auto entry = question.text("number").empty() ? history.find(question.text("id"))
                                               : history.find(question.number("number", 0));
  if (!entry) fail(Fault::kInput, "The history has no such job. It may still be running.");
  return std::move(*entry);
}

std::string show_job(HistoryReader& history, const Question& question) {
  return dump(
      as_json(telemetry::JobReport(history, question.state_folder, find_job(history, question))));
}

std::string trace_job(HistoryReader& history, const Question& question) {
  return trace_of(find_job(history, question));
}

std::string show_trend(HistoryReader& history, const Question& question) {
  const telemetry::Period period = question.period();
  const std::vector<telemetry::Series> all = history.all_series();
  Json names = Json::array();
  for (const auto& [id, circuit, device] : all) {
    names.push_back({{"id", id}, {"circuit", circuit}, {"device", device}});
  }
  auto chosen = std::ranges::find(all, question.number("series", 0), &telemetry::Series::id);
  if (chosen == all.end()) chosen = all.begin();
  return dump({{"series", std::move(names)},
               {"trend", all.empty() ? Json() : trend_json(history, *chosen, period)}});
}

int http_status(Fault fault) {
  if (fault == Fault::kUsage) return 400;
  return fault == Fault::kInput ? 404 : 503;
}

}  // namespace

void answer_from_history(const std::shared_ptr<HttpCall>& call, const FrontendContext& context) {
  using Route = std::string (*)(HistoryReader&, const Question&);
  static const std::map<std::string, Route> kRoutes = {
      {"/jobs", list_jobs}, {"/job", show_job}, {"/job/trace", trace_job}, {"/trend", show_trend}};
  static std::atomic<int> readers = 0;
  const auto route = kRoutes.find(call->request().path);
  if (route == kRoutes.end()) return call->respond({404, "There is no such page."});
  if (context.recorder == nullptr) {
    return call->respond({404, "The history is turned off by history.enabled."});
  }
  if (readers >= kMaxReaders) return call->respond({503, "The history is busy."});
  ++readers;
  call->respond_after(kLongestRead, {503, "The history's disk does not answer."});
  std::thread([call, read = route->second, folder = context.state_folder] {
    try {
      HistoryReader history(folder);
      call->respond({200, read(history, {call->request().parameters, folder}), "application/json"});
    } catch (const std::exception&) {
      const Error error = current_error();
      call->respond({http_status(error.fault()), error.what()});
    }
    --readers;
  }).detach();
}

}  // namespace filprove::frontends
