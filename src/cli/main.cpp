#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <exception>
#include <new>

#include "base/descriptor.h"
#include "base/line_writer.h"
#include "base/log.h"
#include "base/text.h"
#include "cli/command.h"

namespace filprove::cli {
namespace {

// blst is built for ADX and BMI2 alone. This runs before the initialisers of globals, which use it.
[[gnu::constructor(101)]] void require_adx() {
  __builtin_cpu_init();
  if (__builtin_cpu_supports("adx") != 0 && __builtin_cpu_supports("bmi2") != 0) return;
  std::fputs(
      "filprove: this CPU lacks the ADX or BMI2 instructions, which came with Intel Broadwell and "
      "AMD Zen; in a virtual machine, choose the CPU model \"host\"\n",
      stderr);
  _exit(kMachineFault);
}

// The last word is said whatever the log level, and without waiting long for a stalled reader.
void report(std::string_view message) {
  set_status_line("");
  if (log_format() == LogFormat::kJson) {
    set_log_level(LogLevel::kError);
    log_error(message);
    flush_log();
    return;
  }
  flush_log();
  LineWriter writer(STDERR_FILENO);
  writer.write(concat("filprove: ", printable(message), "\n"));
  writer.flush(std::chrono::seconds(1));
}

// The thread pool throws on its own threads when the system refuses it a thread or memory. Any
// other exception that nobody catches is a defect, and still aborts.
[[noreturn]] void end_on_uncaught_exception() {
  try {
    if (const std::exception_ptr thrown = std::current_exception()) std::rethrow_exception(thrown);
  } catch (const std::bad_alloc&) {
    report("this machine is out of memory, or `ulimit -v` is too low");
    _exit(kMachineFault);
  } catch (const std::exception& error) {
    const bool lacks_thread = std::string_view(error.what()).ends_with(system_reason(EAGAIN));
    report(lacks_thread
               ? "the system refuses another thread; raise `ulimit -u`, `ulimit -v` or TasksMax"
               : error.what());
    if (lacks_thread) _exit(kMachineFault);
  }
  std::abort();
}

int run(int count, const char* const* arguments) {
  try {
    const auto [options, command] = parse_arguments(count, arguments);
    if (!options.log_format.empty()) set_log_format(parse_log_format(options.log_format));
    if (!options.log_level.empty()) set_log_level(parse_log_level(options.log_level));
    const int status = command ? command(options) : kDone;
    flush_log();
    return status;
  } catch (const Error& error) {
    report(error.what());
    return exit_status(error.fault());
  } catch (const std::bad_alloc&) {
    report("this machine is out of memory");
  } catch (const std::exception& error) {
    report(error.what());
  }
  return kMachineFault;
}

}  // namespace
}  // namespace filprove::cli

int main(int count, char** arguments) {
  // A closed pipe and a file size limit become errors of the write that meets them.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  std::set_terminate(filprove::cli::end_on_uncaught_exception);
  return filprove::cli::run(count, arguments);
}
