#include "cli/bench/child.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <thread>

#include "base/descriptor.h"
#include "cli/options.h"

namespace filprove::cli {
namespace {

pid_t spawn(std::vector<std::string>& arguments) {
  std::string program = std::filesystem::read_symlink("/proc/self/exe");
  std::vector<char*> pointers = {program.data()};
  for (std::string& argument : arguments) pointers.push_back(argument.data());
  pointers.push_back(nullptr);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
  pid_t child = 0;
  const int error =
      posix_spawn(&child, program.c_str(), &actions, nullptr, pointers.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) {
    fail(Fault::kMachine, "cannot start ", program, ": ", system_reason(error));
  }
  return child;
}

}  // namespace

void run_child(std::vector<std::string> arguments, Work& work) {
  work.checkpoint();
  const pid_t child = spawn(arguments);
  int status = 0;
  try {
    while (waitpid(child, &status, WNOHANG) == 0) {
      work.checkpoint();
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
    }
  } catch (...) {
    kill(child, SIGTERM);
    waitpid(child, &status, 0);
    throw;
  }
  work.checkpoint();
  const std::string name = "filprove " + arguments.front();
  if (WIFSIGNALED(status)) fail(Fault::kMachine, name, " was killed by signal ", WTERMSIG(status));
  if (WEXITSTATUS(status) != kDone) {
    fail(WEXITSTATUS(status) == kBadUsage ? Fault::kUsage : Fault::kMachine, name,
         " failed, for the reason above");
  }
}

}  // namespace filprove::cli
