#include <unistd.h>

#include <csignal>
#include <new>

#include "base/line_writer.h"
#include "base/log.h"
#include "base/text.h"
#include "cli/options.h"

namespace filprove::cli {
namespace {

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

int run(int count, const char* const* arguments) {
  try {
    const Options options = parse_arguments(count, arguments);
    if (!options.log_format.empty()) set_log_format(parse_log_format(options.log_format));
    if (!options.log_level.empty()) set_log_level(parse_log_level(options.log_level));
    const int status = options.command != nullptr ? options.command(options) : kDone;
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
  return filprove::cli::run(count, arguments);
}
