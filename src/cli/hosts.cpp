#include "cli/hosts.h"

#include <algorithm>
#include <future>
#include <nlohmann/json.hpp>

#include "base/bytes.h"
#include "cli/phases.h"
#include "cli/setup.h"

namespace filprove::cli {

void Hosts::declare(Command& command) {
  command.list("--server", servers, "ADDR", "A daemon: unix://PATH or HOST:PORT. May be repeated")
      .one_at_a_time();
  command.text("--timeout", timeout, "DURATION",
               "How long a daemon has to answer [10s, or 3s among several]");
  add_tls_flags(command);
}

Json Hosts::ask_all(const Options& options, const Ask& ask) const {
  const char* const usual = servers.size() > 1 ? "3s" : "10s";
  const Clock::duration limit = parse_duration(timeout.empty() ? usual : timeout);
  std::vector<std::string> names;
  std::vector<std::future<Json>> pending;
  for (const std::string& server : servers) {
    if (std::ranges::count(names, server) > 0) continue;  // it would be its own twin
    Options one = options;
    one.server = names.emplace_back(server);
    pending.push_back(std::async(
        std::launch::async, [&ask, limit, client = connect(one)] { return ask(*client, limit); }));
  }
  Json answers = Json::array();
  for (size_t i = 0; i < names.size(); ++i) {
    Json answer = {{"host", names[i]}};
    try {
      answer.update(pending[i].get());
      answer["host"] = names[i];
    } catch (const std::exception& error) {
      if (names.size() == 1) throw;
      answer["error"] = error.what();
    }
    answers.push_back(std::move(answer));
  }
  return answers;
}

void print_silent_hosts(const Json& answers) {
  for (const Json& answer : answers) {
    if (!answer.contains("error")) continue;
    print_text("no answer from ", cell(answer, "host"), ": ", cell(answer, "error"));
  }
}

int exit_status_of(const Json& answers) {
  const auto has_error = [](const Json& answer) { return answer.contains("error"); };
  return std::any_of(answers.begin(), answers.end(), has_error) ? kMachineFault : kDone;
}

std::string cell(const Json& object, const char* name) {
  const Json value = object.value(name, Json());
  if (value.is_null()) return "-";
  return value.is_string() ? value.get<std::string>() : value.dump();
}

std::string time_cell(const Json& object, const char* name) {
  const Json value = object.value(name, Json());
  if (value.is_null()) return "-";
  const double time = value.get<double>();
  return (time < 0 ? "-" : "") + format_duration(Seconds(std::abs(time)));
}

}  // namespace filprove::cli
