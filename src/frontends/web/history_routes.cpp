#include "frontends/web/history_routes.h"

#include <httplib.h>

#include <atomic>
#include <future>
#include <nlohmann/json.hpp>
#include <set>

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

using Route = std::string (*)(HistoryReader&, const Question&);

std::string read_in_time(Route route, Question question) {
  static std::atomic<int> readers = 0;
  const auto give_back = [](void* /*unused*/) { --readers; };
  const int count = ++readers;
  std::shared_ptr<void> slot(nullptr, give_back);
  if (count > kMaxReaders) fail(Fault::kResource, "The history is busy.");
  std::packaged_task<std::string()> read(
      [route, question = std::move(question), slot = std::move(slot)] {
        HistoryReader history(question.state_folder);
        return route(history, question);
      });
  std::future<std::string> answer = read.get_future();
  std::thread(std::move(read)).detach();
  if (answer.wait_for(kLongestRead) == std::future_status::timeout) {
    fail(Fault::kMachine, "The history's disk does not answer.");
  }
  return answer.get();
}

int http_status(const std::exception& thrown) {
  const auto* error = dynamic_cast<const Error*>(&thrown);
  if (error != nullptr && error->fault() == Fault::kUsage) return 400;
  return error != nullptr && error->fault() == Fault::kInput ? 404 : 503;
}

}  // namespace

void add_history_routes(httplib::Server& http, const FrontendContext& context) {
  const auto add = [&](const char* path, Route route) {
    http.Get(path, [route, is_on = context.recorder != nullptr, folder = context.state_folder](
                       const httplib::Request& request, httplib::Response& response) {
      try {
        if (!is_on) fail(Fault::kInput, "The history is turned off by history.enabled.");
        const Question question{{request.params.begin(), request.params.end()}, folder};
        response.set_content(read_in_time(route, question), "application/json");
      } catch (const std::exception& error) {
        response.status = http_status(error);
        response.set_content(error.what(), "text/plain; charset=utf-8");
      }
    });
  };
  add("/jobs", list_jobs);
  add("/job", show_job);
  add("/job/trace", trace_job);
  add("/trend", show_trend);
}

}  // namespace filprove::frontends
