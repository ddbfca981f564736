#include "daemon/config.h"

#include <map>
#include <set>

#include "base/bytes.h"
#include "base/environment.h"
#include "base/file.h"
#include "base/log.h"
#include "daemon/toml.h"
#include "keys/folder.h"

namespace filprove::daemon {
namespace {

frontends::ConfigValue value_of(const toml::node& node) {
  if (const auto* text = node.as_string()) return {text->get()};
  if (const auto* flag = node.as_boolean()) return {flag->get()};
  if (const auto* number = node.as_integer()) {
    return {number->get(), number->flags() == toml::value_flags::format_as_octal};
  }
  if (!node.is_array()) return {};
  std::vector<frontends::ConfigValue> list;
  for (const toml::node& entry : *node.as_array()) list.push_back(value_of(entry));
  return {std::move(list)};
}

std::optional<uint64_t> positive(std::optional<uint64_t> size) {
  if (size == 0) fail(Fault::kUsage, "it must be auto or more than zero");
  return size;
}

using Value = const frontends::ConfigValue&;

std::vector<filecoin::CircuitId> circuits_in(Value list) {
  std::vector<filecoin::CircuitId> circuits;
  for (Value id : list.list()) circuits.push_back(filecoin::CircuitId::parse(id.text()));
  return circuits;
}

std::optional<std::vector<filecoin::CircuitId>> circuits_or_auto(Value given) {
  const auto* const word = std::get_if<std::string>(&given.value);
  if (word != nullptr && *word == "auto") return std::nullopt;
  return circuits_in(given);
}

frontends::ConfigReaders daemon_readers(Config& c) {
  return {
      {"daemon.state_folder",
       [&](Value v) {
         if (!v.text().empty()) c.state_folder = v.path();
       }},
      {"daemon.drain_timeout", [&](Value v) { c.drain_timeout = v.duration(); }},
      {"synthesis.threads", [&](Value v) { c.threads = v.number(0, 4096); }},
      {"logging.level", [&](Value v) { parse_log_level(c.log_level = v.text()); }},
      {"logging.format",
       [&](Value v) { parse_log_format(c.log_format = v.text() == "pretty" ? "text" : v.text()); }},
  };
}

frontends::ConfigReaders history_readers(telemetry::HistorySettings& h) {
  return {
      {"history.enabled", [&](Value v) { h.enabled = v.flag(); }},
      {"history.max_age",
       [&](Value v) {
         h.max_age = v.duration();
         if (h.max_age.count() == 0) fail(Fault::kUsage, "it must be more than zero");
       }},
      {"history.max_size",
       [&](Value v) {
         h.max_bytes = v.size();
         if (h.max_bytes < kMiB) fail(Fault::kUsage, "it must be at least 1MiB");
       }},
      {"history.keep_requests", [&](Value v) { h.keep_requests = v.flag(); }},
      {"history.max_requests_size", [&](Value v) { h.max_request_bytes = v.size(); }},
  };
}

frontends::ConfigReaders engine_readers(engine::Settings& e, engine::DeviceSettings& d) {
  constexpr uint32_t kMaxJobs = 1024;
  frontends::ConfigReaders readers = {
      {"srs.param_cache", [&](Value v) { e.keys.path = v.path(); }},
      {"srs.dev_params", [&](Value v) { e.keys.dev_params = v.flag(); }},
      {"srs.derived_keys", [&](Value v) { e.use_derived_keys = v.flag(); }},
      {"srs.derived_folder", [&](Value v) { e.keys.derived_path = v.path(); }},
      {"srs.derive", [&](Value v) { e.derive = circuits_in(v); }},
      {"srs.auto_derive", [&](Value v) { e.derives_unasked = v.flag(); }},
      {"srs.preload", [&](Value v) { e.preload = circuits_in(v); }},
      {"srs.require", [&](Value v) { e.require = circuits_or_auto(v); }},
      {"memory.total_budget", [&](Value v) { e.memory_budget = positive(v.size_or_auto()); }},
      {"memory.safety_margin", [&](Value v) { e.safety_margin = v.size_or_auto(); }},
      {"memory.post_reserve", [&](Value v) { e.post_reserve = v.size_or_auto(); }},
      {"memory.eviction_min_idle", [&](Value v) { e.eviction_min_idle = v.duration(); }},
      {"gpus.backend", [&](Value v) { d.backend = engine::parse_backend(v.text()); }},
      {"gpus.devices",
       [&](Value v) {
         for (Value card : v.list()) {
           const auto* name = std::get_if<std::string>(&card.value);
           if (name != nullptr && name->find_first_of(":-") != std::string::npos) {
             d.names.push_back(*name);
           } else {
             d.ordinals.push_back(card.number(0, 1023));
           }
         }
       }},
      {"gpus.vram_limit", [&](Value v) { d.vram_limit = positive(v.size_or_auto()); }},
      {"gpus.vram_free", [&](Value v) { d.vram_free = v.size_or_auto(); }},
      {"gpus.idle_release", [&](Value v) { e.idle_release = v.duration(); }},
      {"gpus.reserve_for_post", [&](Value v) { e.reserve_for_post = v.flag(); }},
      {"gpus.stall_timeout", [&](Value v) { e.stall_timeout = v.duration(); }},
      {"queue.max_sealing_jobs", [&](Value v) { e.max_sealing_jobs = v.number(0, kMaxJobs); }},
      {"queue.max_post_jobs", [&](Value v) { e.max_post_jobs = v.number(0, kMaxJobs); }},
      {"queue.max_waiting_calls", [&](Value v) { e.max_waiting_calls = v.number(0, kMaxJobs); }},
      {"queue.max_wait", [&](Value v) { e.max_wait = v.duration(); }},
      {"queue.result_lifetime", [&](Value v) { e.result_lifetime = v.duration(); }},
      {"pipeline.synthesis_lookahead", [&](Value v) { e.lookahead = v.number(0, kMaxJobs); }},
  };
  for (const groth16::Setting& setting : groth16::settings()) {
    readers[concat("tuning.", setting.name)] = [&e, name = setting.name](Value v) {
      e.tuning.set(concat(name, '=', v.text_or_number()));
    };
  }
  return readers;
}

// cuzk's keys for machinery that filprove does not have.
bool is_cuzk_only(std::string_view key) {
  static constexpr auto kKeys = std::to_array<std::string_view>(
      {"memory.pinned_budget", "memory.working_memory_budget", "gpus.gpu_threads",
       "gpus.gpu_workers_per_device", "scheduler.max_batch_size", "scheduler.max_batch_wait_ms",
       "scheduler.sort_by_type", "synthesis.partition_workers", "pipeline.enabled",
       "pipeline.synthesis_concurrency", "pipeline.max_parallel_synthesis", "pipeline.slot_size",
       "pipeline.max_gpu_queue_depth"});
  return std::ranges::find(kKeys, key) != kKeys.end();
}

void read_table(const toml::table& table, const std::string& prefix,
                const frontends::ConfigReaders& readers, std::string_view file,
                std::multimap<size_t, std::string>& warnings) {
  for (const auto& [name, node] : table) {
    const std::string key = prefix + std::string(name.str());
    const size_t line = node.source().begin.line;
    const std::string place = concat(file, ", line ", line, ": ", key);
    const auto inside = readers.lower_bound(key + '.');
    if (const auto reader = readers.find(key); reader != readers.end()) {
      try {
        reader->second(value_of(node));
      } catch (const Error& error) {
        fail(Fault::kUsage, place, ": ", error.what());
      }
    } else if (node.is_table()) {
      read_table(*node.as_table(), key + '.', readers, file, warnings);
    } else if (inside != readers.end() && inside->first.starts_with(key + '.')) {
      fail(Fault::kUsage, place, ": it must be a table, written [", key, "]");
    } else {
      warnings.emplace(line,
                       place + (is_cuzk_only(key) ? " is cuzk's, and has no effect in filprove"
                                                  : " is not a known key, and has no effect"));
    }
  }
}

// The line of the last of these keys that the file has.
size_t last_line(const toml::table& table, const frontends::ConfigReaders& readers) {
  size_t line = 0;
  for (const auto& [key, reader] : readers) {
    if (const toml::node* node = table.at_path(key).node()) {
      line = std::max<size_t>(line, node->source().begin.line);
    }
  }
  return line;
}

// systemd joins several folders with colons.
std::filesystem::path folder_from_systemd(const char* name) {
  const std::string given = path_in_environment(name);
  return given.substr(0, given.find(':'));
}

}  // namespace

std::filesystem::path default_state_folder() {
  if (auto given = folder_from_systemd("STATE_DIRECTORY"); !given.empty()) return given;
  const std::filesystem::path state_home = environment("XDG_STATE_HOME");
  if (state_home.is_absolute()) return state_home / "filprove";
  const std::filesystem::path home = environment("HOME");
  return home.empty() ? "/var/lib/filprove" : home / ".local/state/filprove";
}

Config parse_config(std::string_view text, std::string_view name) {
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff")) {
    fail(Fault::kUsage, name, " is in UTF-16; save it as UTF-8");
  }
  toml::table table;
  try {
    table = toml::parse(text);
  } catch (const toml::parse_error& error) {
    fail(Fault::kUsage, name, ", line ", error.source().begin.line, ": ", error.description());
  }
  Config config;
  frontends::ConfigReaders readers = daemon_readers(config);
  config.for_each_frontend([&](auto& settings) { readers.merge(settings.readers()); });
  readers.merge(history_readers(config.history));
  readers.merge(engine_readers(config.engine, config.devices));
  std::multimap<size_t, std::string> by_line;
  read_table(table, "", readers, name, by_line);
  for (const auto& [key, reader] : readers) {
    if (const toml::node* node = table.at_path(key).node()) config.given[key] = value_of(*node);
  }
  for (const auto& [line, warning] : by_line) config.warnings.push_back(warning);
  if (config.engine.keys.path.empty()) config.engine.keys.path = keys::default_params_folder();
  if (config.engine.keys.derived_path.empty()) {
    config.engine.keys.derived_path = folder_from_systemd("CACHE_DIRECTORY");
  }

  config.for_each_frontend([&](auto& settings) {
    try {
      settings.check();
    } catch (const Error& error) {
      const size_t line = last_line(table, settings.readers());
      fail(Fault::kUsage, name, line > 0 ? concat(", line ", line) : "", ": ", error.what());
    }
  });
  return config;
}

Config read_config(const std::optional<std::filesystem::path>& path) {
  std::vector<std::filesystem::path> files(kDefaultConfigFiles.begin(), kDefaultConfigFiles.end());
  if (path) files = {*path};
  for (const std::filesystem::path& file : files) {
    std::error_code error;
    if (status(file, error).type() == std::filesystem::file_type::not_found) continue;
    Config config = parse_config(read_file(file), file.string());
    config.file = file;
    return config;
  }
  Config config = parse_config("", "the default configuration");
  if (path) config.warnings.push_back(path->string() + " does not exist, so the defaults hold");
  return config;
}

std::vector<std::string> changes_that_need_a_restart(const Config& running, const Config& now) {
  std::set<std::string> changed;
  for (const auto& [one, other] : {std::pair(&running, &now), {&now, &running}}) {
    for (const auto& [key, value] : one->given) {
      const auto found = other->given.find(key);
      if (found == other->given.end() || found->second != value) changed.insert(key);
    }
  }
  std::erase_if(changed, [](const std::string& key) { return key.starts_with("logging."); });
  return {changed.begin(), changed.end()};
}

}  // namespace filprove::daemon
