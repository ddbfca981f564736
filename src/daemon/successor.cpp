#include "daemon/successor.h"

#include <absl/strings/str_split.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>

#include "base/descriptor.h"
#include "base/file.h"
#include "base/log.h"

namespace filprove::daemon {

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
  if (const int error =
          posix_spawn(&process_, pointers[0], nullptr, nullptr, pointers.data(), environ)) {
    process_ = 0;
    return log_error("a successor could not be started",
                     {{"program", arguments_[0]}, {"reason", system_reason(error)}});
  }
  log_info("successor started", {{"process", process_}});
}

void Successor::watch() {
  if (process_ == 0 || waitpid(process_, nullptr, WNOHANG) == 0) return;
  log_error("the successor has ended, and this daemon goes on", {{"process", process_}});
  process_ = 0;
}

}  // namespace filprove::daemon
