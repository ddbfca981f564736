#include "daemon/key_history.h"

#include <nlohmann/json.hpp>

#include "base/file.h"
#include "base/log.h"
#include "frontends/address.h"

namespace filprove::keys {
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(FileId, device, inode, bytes, written_ns)
}

namespace filprove::daemon {
namespace {

using filecoin::CircuitId;
using nlohmann::json;

constexpr int kVersion = 1;

std::filesystem::path file_of(const Config& config) {
  const std::string address =
      frontends::Address::parse(config.of<frontends::CuzkSettings>().listen).text();
  const std::vector<uint8_t> bytes(address.begin(), address.end());
  return config.state_folder / concat("keys-", groth16::key_digest(bytes).substr(0, 12), ".json");
}

}  // namespace

engine::KeyHistory read_key_history(const Config& config) {
  const std::filesystem::path file = file_of(config);
  if (keys::list_file(file).is_missing()) return {};
  try {
    const json stored = json::parse(read_file(file));
    if (stored.at("version") != kVersion) fail(Fault::kMachine, "it is of another version");
    engine::KeyHistory history;
    for (const json& name : stored.at("served"))
      history.served.insert(CircuitId::parse(name.get<std::string>()));
    for (const auto& [name, id] : stored.at("checked").items())
      history.checked[CircuitId::parse(name)] = id;
    return history;
  } catch (const std::exception& error) {
    log_warn("the list of the circuits that this host has served is ignored",
             {{"file", file.string()}, {"reason", error.what()}});
    return {};
  }
}

void write_key_history(const Config& config, const engine::KeyHistory& history) {
  json stored = {{"version", kVersion}, {"served", json::array()}, {"checked", json::object()}};
  for (const CircuitId id : history.served) stored["served"].push_back(id.name());
  for (const auto& [id, file] : history.checked) stored["checked"][id.name()] = file;
  std::error_code told_by_the_write;
  create_directories(config.state_folder, told_by_the_write);
  write_file(file_of(config), stored.dump(2) + '\n');
}

std::vector<CircuitId> required_circuits(const Config& config) {
  if (config.engine.require) return *config.engine.require;
  std::set<CircuitId> all = read_key_history(config).served;
  all.insert(config.engine.preload.begin(), config.engine.preload.end());
  return {all.begin(), all.end()};
}

}  // namespace filprove::daemon
