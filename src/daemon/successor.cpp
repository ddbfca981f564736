#include "daemon/successor.h"

#include <absl/strings/str_split.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "base/descriptor.h"
#include "base/file.h"
#include "base/log.h"

namespace filprove::daemon {
namespace {

// Starts the program as an orphan, and gives zero or an errno. systemd waits only for its own
// children: it would kill any other main process at once on a stop, with all of its jobs.
int spawn_orphan(pid_t& process, char* const* arguments) {
  volatile int error = ECHILD;
  // The child shares this memory, and this thread waits until it has gone.
  const pid_t between = vfork();  // NOLINT(*-unsafe-functions, *-insecureAPI.vfork)
  if (between == 0) {
    error = posix_spawn(&process, arguments[0], nullptr, nullptr, arguments, environ);
    _exit(0);
  }
  if (between < 0) return errno;
  waitpid(between, nullptr, 0);
  return error;
}

}  // namespace

Successor::Successor() {
  std::string line = read_file("/proc/self/cmdline");
  line.pop_back();
  arguments_ = absl::StrSplit(line, '\0');
  arguments_[0] = std::filesystem::read_symlink("/proc/self/exe");
  if (std::ranges::count(arguments_, "serve") == 0)
    arguments_.emplace(arguments_.begin() + 1, "serve");
  if (std::ranges::count(arguments_, "--replace") == 0) arguments_.emplace_back("--replace");
}

void Successor::start() {
  if (process_ != 0) return;
  if (getpid() == 1) {
    return log_error("no successor is started, since this container ends with its first process");
  }
  std::vector<char*> pointers;
  for (std::string& argument : arguments_) pointers.push_back(argument.data());
  pointers.push_back(nullptr);
  if (const int error = spawn_orphan(process_, pointers.data())) {
    process_ = 0;
    return log_error("a successor could not be started",
                     {{"program", arguments_[0]}, {"reason", system_reason(error)}});
  }
  log_info("successor started", {{"process", process_}});
}

void Successor::watch() {
  if (process_ == 0 || kill(process_, 0) == 0) return;
  log_error("the successor has ended, and this daemon goes on", {{"process", process_}});
  process_ = 0;
}

}  // namespace filprove::daemon
