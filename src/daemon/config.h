// The daemon's configuration, and its TOML file: cuzk's, with keys of our own.
#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "engine/devices.h"
#include "engine/settings.h"
#include "frontends/cuzk/settings.h"
#include "frontends/lotus/settings.h"
#include "frontends/trees/settings.h"
#include "frontends/web/settings.h"
#include "telemetry/history/settings.h"

namespace filprove::daemon {

// cuzk's comes first, since filprove may stand in a service file of cuzk's that names none.
inline constexpr std::array kDefaultConfigFiles = {"/data/zk/cuzk.toml", "/etc/filprove.toml"};

// Every front end, in the order in which they start.
using FrontendSettings = std::tuple<frontends::WebSettings, frontends::CuzkSettings,
                                    frontends::TreesSettings, frontends::LotusSettings>;

// $STATE_DIRECTORY, else filprove under $XDG_STATE_HOME or ~/.local/state; without a home,
// /var/lib/filprove.
std::filesystem::path default_state_folder();

struct Config {
  template <frontends::FrontendSettingsType Settings>
  [[nodiscard]] Settings& of() {
    return std::get<Settings>(frontends);
  }
  template <frontends::FrontendSettingsType Settings>
  [[nodiscard]] const Settings& of() const {
    return std::get<Settings>(frontends);
  }
  void for_each_frontend(const auto& visit) {
    std::apply([&](frontends::FrontendSettingsType auto&... each) { (visit(each), ...); },
               frontends);
  }
  void for_each_frontend(const auto& visit) const {
    std::apply([&](const auto&... each) { (visit(each), ...); }, frontends);
  }

  engine::Duration drain_timeout = std::chrono::minutes(30);
  std::filesystem::path state_folder = default_state_folder();
  uint32_t threads = 0;  // for all work on the host; 0 for every core

  engine::Settings engine{.derives_unasked = true, .reserve_for_post = true};
  engine::DeviceSettings devices;
  telemetry::HistorySettings history;
  FrontendSettings frontends;

  // For the caller, who sets up the log: empty where the file does not say.
  std::string log_level;
  std::string log_format;
  // One for each key that means nothing here. serve() logs them.
  std::vector<std::string> warnings;
  // The file that was read, if any, and what it says for each key that has a meaning.
  std::filesystem::path file;
  std::map<std::string, frontends::ConfigValue> given;
};

// Throws kUsage, with `name` and the line, for text that is not TOML or a malformed value. Where
// the text names no key folder, it is keys::default_params_folder().
Config parse_config(std::string_view text, std::string_view name);

// Without a path, reads the first of kDefaultConfigFiles that exists. As in cuzk a missing file
// means the defaults, with a warning if it was named.
Config read_config(const std::optional<std::filesystem::path>& path);

// The keys whose values differ between the two files, except those that SIGHUP applies.
std::vector<std::string> changes_that_need_a_restart(const Config& running, const Config& now);

}  // namespace filprove::daemon
