// One value of the configuration file, and the table that says who reads which key.
#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

namespace filprove::frontends {

// Each accessor throws kUsage, saying what the value must be. The caller adds the key and the line.
struct ConfigValue {
  [[nodiscard]] std::string text() const;
  // With a leading ~ expanded.
  [[nodiscard]] std::filesystem::path path() const;
  [[nodiscard]] bool flag() const;
  [[nodiscard]] uint32_t number(uint32_t lowest, uint32_t highest) const;
  [[nodiscard]] std::string text_or_number() const;
  [[nodiscard]] uint64_t size() const;
  // Nothing for "auto".
  [[nodiscard]] std::optional<uint64_t> size_or_auto() const;
  [[nodiscard]] std::chrono::milliseconds duration() const;
  [[nodiscard]] std::vector<ConfigValue> list() const;
  // A TCP address, or empty.
  [[nodiscard]] std::string host_and_port() const;
  // File permissions, as chmod takes them.
  [[nodiscard]] unsigned mode() const;
  bool operator==(const ConfigValue& other) const;

  // std::monostate stands for the types of TOML that no key takes.
  std::variant<std::monostate, std::string, bool, int64_t, std::vector<ConfigValue>> value;
  bool is_octal = false;  // a number written as 0o660
};

// By the key's full name, as in "daemon.listen".
using ConfigReaders = std::map<std::string, std::function<void(const ConfigValue&)>, std::less<>>;

}  // namespace filprove::frontends
