// config: checks the configuration as serve would, and prints every value in effect.
#include <nlohmann/json.hpp>

#include "base/environment.h"
#include "base/log.h"
#include "cli/commands.h"
#include "cli/console.h"
#include "cli/setup.h"
#include "cli/sources.h"
#include "daemon/exposure.h"
#include "daemon/preflight.h"
#include "default_config.h"

namespace filprove::cli {
namespace {

using frontends::ConfigValue;

struct Setting {
  Json value;
  std::string source;
};
// By key, as in "daemon.listen".
using Settings = std::map<std::string, Setting>;

Json json_of(const ConfigValue& given) {
  if (const auto* text = std::get_if<std::string>(&given.value)) return *text;
  if (const auto* flag = std::get_if<bool>(&given.value)) return *flag;
  if (const auto* number = std::get_if<int64_t>(&given.value)) {
    return given.is_octal ? Json(concat('0', std::oct, *number)) : Json(*number);
  }
  Json list = Json::array();
  for (const ConfigValue& entry : given.list()) list.push_back(json_of(entry));
  return list;
}

// The example file has each key with its default, behind a '#' without a space.
Settings defaults() {
  std::string text(kExampleConfig);
  for (size_t at = 0; (at = text.find("\n#", at)) != std::string::npos; ++at) {
    if (text[at + 2] >= 'a' && text[at + 2] <= 'z') text.erase(at + 1, 1);
  }
  Settings settings;
  for (const auto& [key, value] : daemon::parse_config(text, "the example").given) {
    settings[key] = {json_of(value), "default"};
  }
  for (const groth16::Setting& tuning : groth16::settings()) {
    settings[concat("tuning.", tuning.name)] = {"auto", "default"};
  }
  return settings;
}

void apply_flags(const Options& options, const daemon::Config& config, Settings& settings) {
  const auto set = [&](const std::string& key, const std::string& flag, const std::string& text) {
    if (!text.empty()) settings[key] = {text, flag};
  };
  set("daemon.listen", "--listen", options.listen);
  set("daemon.status_listen", "--status-listen", options.status_listen);
  set("daemon.state_folder", "--state", options.state);
  set("srs.param_cache", "--params", options.params);
  set("gpus.backend", "--backend", options.backend);
  set("gpus.vram_limit", "--vram-limit", options.vram_limit);
  set("memory.total_budget", "--memory-limit", options.memory_limit);
  set("logging.level", "--log-level", options.log_level);
  set("logging.format", "--log-format", options.log_format);
  if (options.dev_params) settings["srs.dev_params"] = {true, "--dev-params"};
  for (const std::string& assignment : options.settings) {
    const size_t equals = assignment.find('=');
    const std::string name = assignment.substr(0, equals);
    if (name == "derived_key") {
      settings["srs.derived_keys"] = {config.engine.use_derived_keys, "--set"};
    } else {
      set("tuning." + name, "--set", assignment.substr(equals + 1));
    }
  }
}

Settings settings_in_effect(const Options& options, const daemon::Config& config) {
  Settings settings = defaults();
  for (const auto& [key, value] : config.given) {
    const bool is_secret = key.ends_with("api_info") && !value.text().empty();
    settings[key] = {is_secret ? "(hidden)" : json_of(value), "file"};
  }
  apply_flags(options, config, settings);
  if (const std::string filter = environment("RUST_LOG"); !filter.empty()) {
    settings["logging.level"] = {filter, "RUST_LOG"};
  }
  // Left empty, these depend on the environment and the host.
  const auto settle = [&](const char* key, const std::string& value,
                          std::initializer_list<const char*> variables) {
    Setting& setting = settings[key];
    if (setting.value == Json("")) setting.source = "default";
    for (const char* name : variables) {
      if (setting.source == "default" && !environment(name).empty()) setting.source = name;
    }
    setting.value = value;
  };
  settle("srs.param_cache", config.engine.keys.path, {"FIL_PROOFS_PARAMETER_CACHE"});
  settle("srs.derived_folder", config.engine.keys.derived_path, {"CACHE_DIRECTORY"});
  settle("daemon.state_folder", config.state_folder, {"STATE_DIRECTORY", "XDG_STATE_HOME"});
  if (settings["lotus.listen"].value != Json("") && !environment("MINER_API_INFO").empty()) {
    settle("lotus.miner_api_info", "(hidden)", {"MINER_API_INFO"});
  }
  return settings;
}

std::string text_of(const Setting& setting) {
  return setting.value.dump(-1, ' ', false, Json::error_handler_t::replace);
}

void print_as_toml(const Settings& settings) {
  std::string table;
  for (const auto& [key, setting] : settings) {
    const size_t dot = key.find('.');
    if (table != key.substr(0, dot)) {
      table = key.substr(0, dot);
      print_line(concat("\n[", table, ']'));
    }
    print_text(key.substr(dot + 1), " = ", text_of(setting),
               setting.source == "default" ? "" : "  # " + setting.source);
  }
}

struct ShowConfig {
  static void declare(Command& command) {
    add_listener_flags(command);
    add_state_flag(command);
    command.examples({"config", "config -c /data/zk/cuzk.toml --json"});
    add_tuning_flags(command);
  }

  static int run(const Options& options) {
    require_named_configuration(options);
    const daemon::Config config = daemon_configuration(options);
    const Settings settings = settings_in_effect(options, config);
    const std::vector<Error> errors = daemon::check_as_serve_would(config);
    std::vector<std::string> warnings = config.warnings;
    for (const auto& [detail, fix] : daemon::find_exposures(config)) {
      warnings.push_back(concat(detail, "; ", fix));
    }
    Json result = {{"ok", errors.empty()},
                   {"file", config.file.empty() ? Json() : Json(config.file.string())},
                   {"warnings", warnings},
                   {"errors", Json::array()}};
    for (const Error& error : errors) result["errors"].push_back(error.what());
    if (options.json) {
      for (const auto& [key, setting] : settings) {
        result["values"][key] = {{"value", setting.value}, {"source", setting.source}};
      }
      print_json(result);
    } else {
      print_text("# ", config.file.empty() ? "No file was read" : "From " + config.file.string(),
                 ". A value without a comment is the default.");
      print_as_toml(settings);
      for (const std::string& warning : warnings) log_warn(warning);
    }
    if (errors.empty()) return kDone;
    for (const Error& error : std::span(errors).subspan(1)) log_error(error.what());
    throw Error(errors.front());
  }
};

}  // namespace

std::vector<std::string> settings_with_sources(const Options& options,
                                               const daemon::Config& config) {
  std::vector<std::string> lines;
  for (const auto& [key, setting] : settings_in_effect(options, config)) {
    if (setting.source == "default" && key != "srs.param_cache") continue;
    const bool is_named = setting.source != "default" && setting.source != "file";
    lines.push_back(
        concat(key, " = ", text_of(setting), is_named ? ", from " : ", from the ", setting.source));
  }
  return lines;
}

void add_config(Command& parent) {
  parent.add<ShowConfig>("config", "Check the configuration, and print every value in effect");
}

}  // namespace filprove::cli
