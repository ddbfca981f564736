#include "server/config.h"

#include <toml++/toml.h>
#include <charconv>
#include <functional>
#include <map>

#include "base/bytes.h"
#include "base/file.h"
#include "base/log.h"
#include "engine/key_files.h"
#include "server/address.h"

namespace filprove::server {
namespace {

// One value of the file. Its readers throw kUsage.
class Value {
 public:
  explicit Value(const toml::node& node) : node_(node) {}

  [[nodiscard]] std::string text() const { return exactly<std::string>("text in quotes"); }
  [[nodiscard]] bool flag() const { return exactly<bool>("true or false, without quotes"); }
  [[nodiscard]] uint32_t number(uint32_t lowest, uint32_t highest) const {
    const auto number = exactly<int64_t>("a whole number, without quotes");
    if (number < lowest || number > highest) {
      fail(Fault::kUsage, "it must be from ", lowest, " to ", highest, ", not ", number);
    }
    return number;
  }
  [[nodiscard]] std::string text_or_number() const {
    if (node_.is_integer()) return std::to_string(exactly<int64_t>(""));
    return exactly<std::string>("text in quotes, or a whole number");
  }
  [[nodiscard]] uint64_t size() const { return parse_size(text_or_number()); }
  [[nodiscard]] std::optional<uint64_t> size_or_auto() const {
    const std::string written = text_or_number();
    if (written == "auto" || written == "Auto" || written == "AUTO") return std::nullopt;
    return parse_size(written);
  }
  [[nodiscard]] engine::Duration duration() const { return parse_duration(text_or_number()); }
  [[nodiscard]] std::vector<Value> list() const {
    if (!node_.is_array()) fail(Fault::kUsage, "it must be a list in square brackets");
    return {node_.as_array()->begin(), node_.as_array()->end()};
  }

  // TOML reads 660 as decimal, so only quotes or 0o660 can mean what chmod means.
  [[nodiscard]] unsigned mode() const {
    const auto* number = node_.as_integer();
    unsigned mode = 0;
    if (number != nullptr && number->flags() == toml::value_flags::format_as_octal) {
      return this->number(0, 0777);
    }
    const std::string digits = node_.value_or(std::string());
    const auto [end, error] =
        std::from_chars(digits.data(), digits.data() + digits.size(), mode, 8);
    if (error != std::errc() || *end != '\0' || mode > 0777) {
      fail(Fault::kUsage, "it must be octal digits in quotes, such as \"0660\"");
    }
    return mode;
  }

 private:
  template <class T>
  [[nodiscard]] T exactly(std::string_view what) const {
    const std::optional<T> value = node_.value_exact<T>();
    if (!value) fail(Fault::kUsage, "it must be ", what);
    return *value;
  }

  const toml::node& node_;
};

std::string checked_address(std::string text, bool may_be_unix) {
  if (!Address::parse(text).socket.empty() && !may_be_unix) {
    fail(Fault::kUsage, "it must be host:port");
  }
  return text;
}

std::optional<uint64_t> positive(std::optional<uint64_t> size) {
  if (size == 0) fail(Fault::kUsage, "it must be auto or more than zero");
  return size;
}

using Readers = std::map<std::string, std::function<void(Value)>, std::less<>>;

Readers daemon_readers(Config& c) {
  return {
      {"daemon.listen", [&](Value v) { c.listen = checked_address(v.text(), true); }},
      {"daemon.status_listen",
       [&](Value v) {
         c.status_listen = v.text().empty() ? "" : checked_address(v.text(), false);
       }},
      {"daemon.socket_group", [&](Value v) { c.socket_group = v.text_or_number(); }},
      {"daemon.socket_mode", [&](Value v) { c.socket_mode = v.mode(); }},
      {"daemon.max_message_size",
       [&](Value v) {
         c.max_message_bytes = v.size();
         if (c.max_message_bytes < kKiB || c.max_message_bytes > kGiB) {
           fail(Fault::kUsage, "it must be from 1KiB to 1GiB");
         }
       }},
      {"daemon.drain_timeout", [&](Value v) { c.drain_timeout = v.duration(); }},
      {"tls.certificate", [&](Value v) { c.tls.certificate = v.text(); }},
      {"tls.key", [&](Value v) { c.tls.key = v.text(); }},
      {"tls.client_ca", [&](Value v) { c.tls.client_ca = v.text(); }},
      {"synthesis.threads", [&](Value v) { c.threads = v.number(0, 4096); }},
      {"logging.level", [&](Value v) { parse_log_level(c.log_level = v.text()); }},
      {"logging.format",
       [&](Value v) { parse_log_format(c.log_format = v.text() == "pretty" ? "text" : v.text()); }},
  };
}

Readers engine_readers(engine::Settings& e, engine::DeviceSettings& d) {
  constexpr uint32_t kMostJobs = 1024;  // each has a thread
  Readers readers = {
      {"srs.param_cache", [&](Value v) { e.keys.path = v.text(); }},
      {"srs.dev_params", [&](Value v) { e.keys.dev_params = v.flag(); }},
      {"srs.derived_keys", [&](Value v) { e.use_derived_keys = v.flag(); }},
      {"srs.preload",
       [&](Value v) {
         for (const Value id : v.list()) e.preload.push_back(filecoin::CircuitId::parse(id.text()));
       }},
      {"memory.total_budget", [&](Value v) { e.memory_budget = positive(v.size_or_auto()); }},
      {"memory.safety_margin", [&](Value v) { e.safety_margin = v.size_or_auto(); }},
      {"memory.post_reserve", [&](Value v) { e.post_reserve = v.size_or_auto(); }},
      {"memory.eviction_min_idle", [&](Value v) { e.eviction_min_idle = v.duration(); }},
      {"gpus.backend", [&](Value v) { d.backend = engine::parse_backend(v.text()); }},
      {"gpus.devices",
       [&](Value v) {
         for (const Value ordinal : v.list()) d.ordinals.push_back(ordinal.number(0, 1023));
       }},
      {"gpus.vram_limit", [&](Value v) { d.vram_limit = positive(v.size_or_auto()); }},
      {"gpus.idle_release", [&](Value v) { e.idle_release = v.duration(); }},
      {"gpus.stall_timeout", [&](Value v) { e.stall_timeout = v.duration(); }},
      {"queue.max_sealing_jobs", [&](Value v) { e.max_sealing_jobs = v.number(0, kMostJobs); }},
      {"queue.max_post_jobs", [&](Value v) { e.max_post_jobs = v.number(0, kMostJobs); }},
      {"queue.result_lifetime", [&](Value v) { e.result_lifetime = v.duration(); }},
      {"pipeline.synthesis_lookahead", [&](Value v) { e.lookahead = v.number(0, kMostJobs); }},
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

void read_table(const toml::table& table, const std::string& prefix, const Readers& readers,
                std::string_view file, std::multimap<size_t, std::string>& warnings) {
  for (const auto& [name, node] : table) {
    const std::string key = prefix + std::string(name.str());
    const size_t line = node.source().begin.line;
    const std::string place = concat(file, ", line ", line, ": ", key);
    const auto inside = readers.lower_bound(key + '.');
    if (const auto reader = readers.find(key); reader != readers.end()) {
      try {
        reader->second(Value(node));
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

}  // namespace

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
  Readers readers = daemon_readers(config);
  readers.merge(engine_readers(config.engine, config.devices));
  std::multimap<size_t, std::string> by_line;
  read_table(table, "", readers, name, by_line);
  for (const auto& [line, warning] : by_line) config.warnings.push_back(warning);
  if (config.engine.keys.path.empty()) config.engine.keys.path = engine::default_params_folder();

  const TlsFiles& tls = config.tls;
  if (tls.certificate.empty() != tls.key.empty() || (!tls.client_ca.empty() && tls.key.empty())) {
    fail(Fault::kUsage, name, ", line ", table["tls"].node()->source().begin.line,
         ": TLS needs both tls.certificate and tls.key");
  }
  return config;
}

Config read_config(const std::optional<std::filesystem::path>& path) {
  const std::filesystem::path file = path.value_or(kDefaultConfigFile);
  std::error_code error;
  if (status(file, error).type() != std::filesystem::file_type::not_found) {
    return parse_config(read_file(file), file.string());
  }
  Config config = parse_config("", file.string());
  if (path) config.warnings.push_back(file.string() + " does not exist, so the defaults hold");
  return config;
}

}  // namespace filprove::server
