// report: one archive with what a bug report needs, and no secret.
#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <regex>

#include "base/descriptor.h"
#include "base/file.h"
#include "cli/commands.h"
#include "cli/console.h"
#include "cli/setup.h"
#include "telemetry/history/kept_requests.h"

namespace filprove::cli {
namespace {

namespace fs = std::filesystem;
using Words = std::vector<std::string>;

// Runs a program with both of its outputs in files, and tells whether it succeeded.
bool run_program(Words words, const fs::path& output, const fs::path& errors) {
  std::vector<char*> arguments;
  for (std::string& word : words) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, output.c_str(), O_WRONLY | O_CREAT, 0600);
  posix_spawn_file_actions_addopen(&files, STDERR_FILENO, errors.c_str(),
                                   O_WRONLY | O_CREAT | O_APPEND, 0600);
  pid_t child = 0;
  const int error = posix_spawnp(&child, arguments[0], &files, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&files);
  if (error != 0) fail(Fault::kMachine, "cannot run ", words[0], ": ", system_reason(error));
  int status = 0;
  return waitpid(child, &status, 0) == child && status == 0;
}

// The commands hide what they know to be secret. This also catches a token that was pasted into
// the wrong setting or sent as a job's id, and a password in an address.
std::string without_secrets(const std::string& text) {
  static const std::regex token(R"(eyJ[\w-]{1,2000}\.[\w-]{1,2000}(\.[\w-]{0,2000})?)");
  static const std::regex password(R"(://[^/\s"@]{1,2000}@)");
  return std::regex_replace(std::regex_replace(text, token, "(hidden)"), password, "://(hidden)@");
}

// Leaves out each flag whose value is empty.
Words flags_of(std::initializer_list<std::pair<const char*, std::string>> flags) {
  Words words;
  for (const auto& [name, value] : flags) {
    if (!value.empty()) words.push_back(concat(name, '=', value));
  }
  return words;
}

// Each file of the archive, with the command that makes it.
std::map<std::string, Words> parts_of(const Options& options) {
  const auto with = [](Words words, const Words& more) {
    std::ranges::copy(more, std::back_inserter(words));
    return words;
  };
  Words common = flags_of({{"--config", options.config},
                           {"--params", options.params},
                           {"--backend", options.backend},
                           {"--vram-limit", options.vram_limit},
                           {"--memory-limit", options.memory_limit}});
  common.emplace_back("--json");
  if (options.dev_params) common.emplace_back("--dev-params");
  const Words server = flags_of({{"--server", options.server},
                                 {"--tls-ca", options.tls_ca},
                                 {"--tls-cert", options.tls_cert},
                                 {"--tls-key", options.tls_key}});
  const Words local = with(common, flags_of({{"--state", options.state}}));
  const Words history = options.state.empty() ? with(common, server) : local;
  std::map<std::string, Words> parts = {
      {"version.txt", {"--version"}},
      {"settings.json", with({"config"}, local)},
      {"checks.json", with({"doctor"}, common)},
      {"status.json", with({"status"}, with(common, server))},
      {"summary.json", with({"jobs", "summary", "--since=7d"}, history)},
      {"latest-jobs.json", with({"jobs"}, history)},
      {"comparison.json", with({"jobs", "compare"}, local)}};
  for (const char* outcome : {"failed", "timed_out", "interrupted"}) {
    parts[concat("jobs-", outcome, ".json")] = with({"jobs", "--outcome", outcome}, history);
  }
  return parts;
}

// A configuration that cannot be read is itself in the report.
void copy_tuning(const Options& options, const fs::path& folder) try {
  for (const auto& file : fs::directory_iterator(configuration(options).state_folder / "tuning")) {
    write_file(folder / ("tuning-" + file.path().filename().string()), read_file(file));
  }
} catch (const std::runtime_error& error) {
  write_file(folder / "tuning-missing.txt", concat(error.what(), '\n'));
}

struct Report {
  void declare(Command& command) {
    command.text("--out", out, "FILE", "Where to write the archive, a .tar.gz").required();
    add_state_flag(command);
    add_server_flags(command);
    command.footer("Run it on the daemon's host. It holds no token and no request.");
    command.examples({"report --out filprove-report.tar.gz --state /var/lib/filprove"});
  }

  [[nodiscard]] int run(const Options& options) const {
    require_writable(out);
    require_named_configuration(options);
    const TemporaryFolder scratch;
    const fs::path folder = scratch.path() / "filprove-report";
    create_directory(folder);
    // A part that fails, as `status` does without a daemon, leaves its reason in messages.txt.
    for (auto [name, words] : parts_of(options)) {
      words.insert(words.begin(), fs::read_symlink("/proc/self/exe"));
      run_program(words, folder / name, folder / "messages.txt");
    }
    copy_tuning(options, folder);
    Words names;
    for (const auto& file : fs::directory_iterator(folder)) names.push_back(file.path().filename());
    std::ranges::sort(names);
    for (const std::string& name : names) {
      write_file(folder / name, without_secrets(read_file(folder / name)));
    }

    const fs::path archive = scratch.path() / "archive";
    const fs::path errors = scratch.path() / "errors";
    if (!run_program({"tar", "-czf", "-", "-C", scratch.path(), folder.filename()}, archive,
                     errors)) {
      fail(Fault::kMachine, "tar failed: ", read_file(errors));
    }
    telemetry::write_private_file(out, read_file(archive));
    if (options.json) {
      print_json({{"out", out}, {"files", names}});
    } else if (fs::is_regular_file(fs::symlink_status(out))) {
      print_text("wrote ", out,
                 "; it names hosts, miners and sectors, so read it before you publish it");
    }
    return kDone;
  }

  std::string out;
};

}  // namespace

void add_report(Command& parent) {
  parent.add<Report>("report", "Write one archive for a bug report, with no token in it");
}

}  // namespace filprove::cli
