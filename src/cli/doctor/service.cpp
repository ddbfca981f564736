#include "cli/doctor/service.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>
#include <grp.h>
#include <pwd.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "base/descriptor.h"
#include "base/environment.h"
#include "base/file.h"
#include "cli/command.h"
#include "daemon/exposure.h"

namespace filprove::cli {
namespace {

namespace fs = std::filesystem;
using Variables = std::map<std::string, std::string>;

constexpr std::string_view kTopic = "service";

// ExecStart reads "{ path=PROGRAM ; argv[]=PROGRAM serve --config FILE ; ... }".
Options flags_of(const Unit& service) {
  const std::vector<std::string> words = service.words("ExecStart");
  auto word = std::ranges::find_if(words, [](auto& each) { return each.starts_with("argv[]="); });
  std::vector<const char*> arguments;
  for (; word != words.end() && *word != ";"; ++word) arguments.push_back(word->c_str());
  if (arguments.empty()) fail(Fault::kUsage, "it has no ExecStart");
  return parse_arguments(static_cast<int>(arguments.size()), arguments.data()).options;
}

void fill_in(Options& options, const Options& service) {
  for (const auto flag :
       {&Options::config, &Options::params, &Options::backend, &Options::vram_limit,
        &Options::memory_limit, &Options::state, &Options::listen, &Options::status_listen}) {
    if ((options.*flag).empty()) options.*flag = service.*flag;
  }
  options.dev_params = options.dev_params || service.dev_params;
  options.settings = service.settings;
}

// The line reads "PATH (ignore_errors=yes)".
void read_environment_file(const std::string& line, Variables& variables, Findings& findings) {
  const fs::path file = line.substr(0, line.rfind(" ("));
  if (std::error_code error; line.ends_with("=yes)") && !exists(file, error) && !error) return;
  const std::string text = read_file(file);
  int number = 0;
  std::vector<daemon::Exposure> exposures;
  for (const std::string_view raw : absl::StrSplit(text, '\n')) {
    ++number;
    const std::string_view assignment = absl::StripAsciiWhitespace(raw);
    if (assignment.empty() || assignment.starts_with('#') || assignment.starts_with(';')) continue;
    const size_t equals = assignment.find('=');
    const std::string name(absl::StripAsciiWhitespace(assignment.substr(0, equals)));
    const auto fits = [](char c) { return absl::ascii_isalnum(c) || c == '_'; };
    if (equals == std::string_view::npos || name.empty() || !std::ranges::all_of(name, fits)) {
      findings.warn(kTopic, concat("systemd ignores line ", number, " of ", file.string()),
                    "write NAME=VALUE, without `export`, and save it without a byte-order mark");
    } else {
      variables[name] = unquoted(assignment.substr(equals + 1));
    }
  }
  if (text.find("API_INFO=") != std::string::npos) {
    daemon::check_secret_file(file, "an API token", exposures);
  }
  for (const auto& [detail, fix] : exposures) findings.warn("access", detail, fix);
}

Variables environment_of(const Unit& service, const std::string& home, Findings& findings) {
  // PATH stays, for the programs that doctor asks.
  Variables variables = {{"HOME", home}, {"PATH", environment("PATH")}};
  for (const std::string& name : service.words("StateDirectory")) {
    variables.emplace("STATE_DIRECTORY", "/var/lib/" + name);
  }
  for (const std::string& name : service.words("CacheDirectory")) {
    variables.emplace("CACHE_DIRECTORY", "/var/cache/" + name);
  }
  for (const std::string& assignment : service.words("Environment")) {
    const size_t equals = assignment.find('=');
    variables[assignment.substr(0, equals)] = assignment.substr(equals + 1);
  }
  for (const std::string& line : service.lines("EnvironmentFiles")) {
    read_environment_file(line, variables, findings);
  }
  return variables;
}

gid_t group_named(const std::string& name) {
  const group* const found = getgrnam(name.c_str());
  if (found == nullptr) fail(Fault::kUsage, "its group ", name, " does not exist");
  return found->gr_gid;
}

void become_user(const Unit& service, const std::string& name, uid_t user, gid_t own_group) {
  const gid_t main = service.text("Group").empty() ? own_group : group_named(service.text("Group"));
  std::vector<gid_t> groups(1024);
  int count = static_cast<int>(groups.size());
  getgrouplist(name.c_str(), main, groups.data(), &count);
  groups.resize(count);
  for (const std::string& extra : service.words("SupplementaryGroups")) {
    groups.push_back(group_named(extra));
  }
  // As the unit does first: only root can make the driver's device files.
  output_of("(nvidia-smi -L; nvidia-modprobe -u -c 0)");
  if (setgroups(groups.size(), groups.data()) != 0 || setgid(main) != 0 || setuid(user) != 0) {
    fail(Fault::kMachine, "cannot become its user ", name, ": ", system_reason());
  }
}

bool take_place_of(const Unit& service, Options& options, Findings& findings) {
  const Options flags = flags_of(service);
  std::error_code error;
  if ((!options.config.empty() && !fs::equivalent(options.config, flags.config, error)) ||
      !options.params.empty()) {
    findings.ok(kTopic, "not checked, since --config or --params describes another daemon");
    return false;
  }
  const std::string name = service.text("User").empty() ? "root" : service.text("User");
  const passwd* const user = getpwnam(name.c_str());
  if (user == nullptr) fail(Fault::kUsage, "its user ", name, " does not exist");
  const uid_t id = user->pw_uid;
  const gid_t own_group = user->pw_gid;
  if (geteuid() != 0) {
    findings.warn(kTopic, "these checks hold for your user and shell, and not for the service's",
                  "run doctor as root");
    return false;
  }
  const Variables variables = environment_of(service, user->pw_dir, findings);
  become_user(service, name, id, own_group);
  for (const char* variable : {"FIL_PROOFS_PARAMETER_CACHE", "MINER_API_INFO"}) {
    if (environment(variable).empty() || variables.contains(variable)) continue;
    findings.warn(kTopic,
                  concat(variable, " is set in this shell, and the service does not get it"),
                  "if it should, put it into /etc/filprove.env");
  }
  clearenv();
  for (const auto& [variable, value] : variables) setenv(variable.c_str(), value.c_str(), 1);
  fs::current_path("/");
  if (!options.config.empty()) options.config = flags.config;
  fill_in(options, flags);
  findings.ok(kTopic, concat("checking as filprove.service: with its flags and environment, as ",
                             "the user ", name));
  return true;
}

bool may_write(const Unit& service, const fs::path& folder) {
  if (service.text("ProtectSystem") != "strict") return true;
  std::vector<std::string> open = service.words("ReadWritePaths");
  for (const std::string& name : service.words("StateDirectory"))
    open.push_back("/var/lib/" + name);
  for (const std::string& name : service.words("CacheDirectory")) {
    open.push_back("/var/cache/" + name);
  }
  return std::ranges::any_of(open, [&](const std::string& path) {
    return is_within(folder, path.substr(path.starts_with('-') ? 1 : 0));
  });
}

}  // namespace

std::optional<Unit> become_service(Options& options, Findings& findings) {
  Unit service("filprove.service");
  try {
    if (service.is_installed() && take_place_of(service, options, findings)) return service;
  } catch (const Error& error) {
    findings.problem(error.fault(), kTopic, concat("filprove.service: ", error.what()),
                     "`systemctl cat filprove` shows the unit");
  }
  return std::nullopt;
}

void check_units(const Unit& service, const daemon::Config& config, Findings& findings) {
  for (const fs::path& folder : {config.state_folder, config.engine.keys.derived_path}) {
    if (folder.empty() || may_write(service, folder)) continue;
    findings.warn(kTopic, "the unit's sandbox keeps the daemon from writing to " + folder.string(),
                  "add it to ReadWritePaths with `systemctl edit filprove`");
  }
  const Unit socket("filprove.socket");
  for (const std::string& listen : socket.lines("Listen")) {
    const std::string address = listen.substr(0, listen.rfind(" ("));
    const bool is_open = address.starts_with('/')
                             ? (std::strtol(socket.text("SocketMode").c_str(), nullptr, 8) & 2) != 0
                             : address.starts_with("0.0.0.0:") || address.starts_with("[::]:");
    if (!is_open) continue;
    findings.warn("access", concat("filprove.socket lets everyone who reaches ", address, " in"),
                  "give it a private address, or SocketMode=0660");
  }
}

}  // namespace filprove::cli
