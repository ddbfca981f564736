#include "frontends/lotus/settings.h"

#include <cstdlib>

#include "frontends/lotus/messages.h"
#include "frontends/lotus/worker.h"
#include "frontends/sockets.h"

namespace filprove::frontends {
namespace {

std::chrono::milliseconds timeout_of(const ConfigValue& value) {
  const std::chrono::milliseconds timeout = value.duration();
  if (timeout.count() <= 0) fail(Fault::kUsage, "it must be more than 0");
  return timeout;
}

}  // namespace

lotus::ApiInfo LotusSettings::miner() const {
  if (!miner_api_info.empty()) return lotus::ApiInfo::parse(miner_api_info);
  const char* const given = std::getenv("MINER_API_INFO");
  if (given == nullptr || *given == '\0') {
    fail(Fault::kUsage, "lotus.listen needs lotus.miner_api_info, or MINER_API_INFO");
  }
  try {
    return lotus::ApiInfo::parse(given);
  } catch (const Error& error) {
    throw error.prefixed("MINER_API_INFO: ");
  }
}

ConfigReaders LotusSettings::readers() {
  using Value = const ConfigValue&;
  return {
      {"lotus.listen", [this](Value v) { listen = v.host_and_port(); }},
      {"lotus.advertise", [this](Value v) { advertise = v.host_and_port(); }},
      {"lotus.miner_api_info",
       [this](Value v) {
         miner_api_info = v.text();
         if (!miner_api_info.empty()) lotus::ApiInfo::parse(miner_api_info);
       }},
      {"lotus.tasks",
       [this](Value v) {
         tasks.clear();
         for (Value task : v.list()) tasks.insert(lotus::Task::named(task.text()).kind);
         if (tasks.empty()) fail(Fault::kUsage, "it must name a task");
       }},
      {"lotus.max_concurrent", [this](Value v) { max_concurrent = v.number(0, 64); }},
      {"lotus.read_timeout", [this](Value v) { read_timeout = timeout_of(v); }},
      {"lotus.storage_timeout", [this](Value v) { storage_timeout = timeout_of(v); }},
  };
}

void LotusSettings::check() const {
  const bool is_wanted =
      !miner_api_info.empty() || !advertise.empty() || tasks != LotusSettings().tasks;
  if (is_wanted && listen.empty()) {
    fail(Fault::kUsage, "a Lotus worker needs lotus.listen, such as \"0.0.0.0:3456\"");
  }
}

Checks LotusSettings::preflight() const {
  if (listen.empty()) return {};
  return {[this] { std::ignore = miner(); }, [this] { check_listening(Address::parse(listen)); }};
}

std::unique_ptr<Frontend> LotusSettings::start(const FrontendContext& context) const {
  if (listen.empty()) return nullptr;
  return lotus::start_worker(*this, miner(), context);
}

}  // namespace filprove::frontends
