// Reads JSON one level at a time, without building a tree. A request's bulk, such as a C1, is
// passed on as the text that it came in.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/error.h"

namespace filprove::frontends {

class JsonObject;

// The text of one value, whose syntax is checked only as far as it is read. Every method throws
// kInput, naming the value by its path.
class JsonText {
 public:
  // Adds spare capacity to `text`, which must then outlive every value read from it, unchanged.
  static JsonText of(std::string& text, std::string name);
  static JsonText null() { return {"null", "null"}; }

  [[nodiscard]] std::string_view text() const { return text_; }
  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] bool is_null() const { return text_ == "null"; }
  [[nodiscard]] bool is_string() const { return text_.starts_with('"'); }

  [[nodiscard]] JsonObject object() const;
  // For an object that is a map, with any number of keys.
  [[nodiscard]] std::vector<std::pair<std::string, JsonText>> entries() const;
  // Go writes an empty list as null, so that is taken too.
  [[nodiscard]] std::vector<JsonText> list(size_t most) const;
  [[nodiscard]] std::string string() const;
  [[nodiscard]] uint64_t integer(uint64_t most = UINT64_MAX) const;
  [[nodiscard]] bool flag() const;
  // Bytes as Go writes them, and as serde does: a list of numbers.
  [[nodiscard]] std::string base64_bytes() const;
  [[nodiscard]] std::string listed_bytes() const;

  template <class... Parts>
  [[noreturn]] void reject(const Parts&... complaint) const {
    fail(Fault::kInput, name_, ' ', complaint...);
  }

 private:
  JsonText(std::string_view text, std::string name);

  std::string_view text_;
  std::string name_;
};

class JsonObject {
 public:
  static constexpr size_t kMaxMembers = 64;

  [[nodiscard]] std::optional<JsonText> find(std::string_view key) const;
  // Throws kInput if there is no such member.
  JsonText operator[](std::string_view key) const;

 private:
  friend class JsonText;

  std::string name_;
  std::vector<std::pair<std::string, JsonText>> members_;
};

// What follows the first `"key":`, for text that cannot be parsed or has not all come. Empty if
// there is none.
std::string_view text_after_key(std::string_view text, std::string_view key);
std::optional<uint64_t> number_after_key(std::string_view text, std::string_view key);
// The number after the first `"id":`, for answering a request that cannot be parsed.
std::optional<uint64_t> find_id(std::string_view text);

}  // namespace filprove::frontends
