// A front end adapts one wire format to the engine's requests and back.
//
// Each has a folder with a settings.h, whose struct satisfies FrontendSettingsType and is listed in
// daemon/config.h. The daemon does the rest through the interfaces here.
#pragma once

#include <concepts>
#include <filesystem>
#include <memory>

#include "base/log.h"
#include "frontends/config_value.h"

namespace filprove::engine {
class Engine;
}

namespace filprove::telemetry {
class Recorder;
}

namespace filprove::frontends {

class Metrics;
class Sockets;

// What the daemon gives its front ends. The references outlive them.
struct FrontendContext {
  engine::Engine& engine;
  const Metrics& metrics;
  std::filesystem::path state_folder;  // it may not exist yet
  Sockets& sockets;  // a front end listens only through these, so that they can be handed over
  const telemetry::Recorder* recorder = nullptr;  // null without a history
  std::filesystem::path key_folder;
};

// It serves from its construction to its destruction.
class Frontend {
 public:
  Frontend() = default;
  Frontend(const Frontend&) = delete;
  Frontend& operator=(const Frontend&) = delete;
  virtual ~Frontend() = default;

  // Its name and address, for the "listening" record of the log.
  [[nodiscard]] virtual LogField endpoint() const = 0;
  // The daemon is about to drain. Jobs that were accepted must still get their answers.
  virtual void begin_drain() {}
  // New connections are for another daemon from now on. Those that are open should end as soon as
  // that loses nothing.
  virtual void stop_accepting() {}
  // After stop_accepting(): whether a client may still send a job or waits for an answer.
  [[nodiscard]] virtual bool has_clients() const { return false; }
  // Whether leaving now would lose a call or a result.
  [[nodiscard]] virtual bool is_busy() const { return false; }
  // On SIGHUP: reads its files again. If it throws, it goes on as before.
  virtual void reload() {}
};

// Settings may also have `Checks preflight() const`. Each check throws what start() would, without
// changing anything.
using Checks = std::vector<std::function<void()>>;

template <class Settings>
concept FrontendSettingsType = requires(Settings settings, const FrontendContext& context) {
  // The keys of the configuration file that write into these settings.
  { settings.readers() } -> std::same_as<ConfigReaders>;
  // Throws kUsage if the values do not fit together.
  settings.check();
  // Null if the settings leave it off. Throws if it cannot start.
  { settings.start(context) } -> std::same_as<std::unique_ptr<Frontend>>;
};

}  // namespace filprove::frontends
