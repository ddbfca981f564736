// Asking several daemons at once, for the commands that take --server more than once.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "cli/command.h"
#include "cli/console.h"

namespace filprove::frontends {
class Client;
}

namespace filprove::cli {

struct Hosts {
  using Ask = std::function<Json(const frontends::Client& client, Clock::duration timeout)>;

  // --server, --timeout and the flags for TLS.
  void declare(Command& command);
  // Gives a list with an object for each server: its `host`, which is its address as given, and
  // either what `ask` made or an `error`. With a single server, an error is thrown instead.
  [[nodiscard]] Json ask_all(const Options& options, const Ask& ask) const;

  std::vector<std::string> servers;
  std::string timeout;
};

// For each host with an error, a line that says so.
void print_silent_hosts(const Json& answers);
// kMachineFault if a host has an error.
int exit_status_of(const Json& answers);

// A field of an answer, for a table. These give "-" for null, and for a field that is not there.
std::string cell(const Json& object, const char* name);
std::string time_cell(const Json& object, const char* name);

}  // namespace filprove::cli
