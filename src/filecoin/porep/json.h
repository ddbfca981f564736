// Strict access to parsed JSON, with errors that give the path of the offending value. Only
// c1_read.cpp includes this, because simdjson is slow to compile.
#pragma once

#include <simdjson.h>

#include <optional>
#include <string>
#include <string_view>

#include "base/error.h"
#include "filecoin/limits.h"
#include "math/fr.h"

namespace filprove::filecoin::porep {

// A value remembers its parent, which must outlive it. Every method throws kInput.
class Json {
 public:
  // The result lives until `parser` is used again. `name` starts every message.
  static Json parse(simdjson::dom::parser& parser, std::string_view text, std::string_view name) {
    simdjson::dom::element root;
    simdjson::error_code error = simdjson::SUCCESS;
    if (parser.max_depth() != kMaxJsonDepth) error = parser.allocate(text.size(), kMaxJsonDepth);
    if (error == simdjson::SUCCESS) error = parser.parse(text.data(), text.size()).get(root);
    if (error == simdjson::MEMALLOC) fail(Fault::kResource, "out of memory while reading ", name);
    if (error == simdjson::DEPTH_ERROR) {
      fail(Fault::kInput, name, " is nested past the depth limit of ", kMaxJsonDepth);
    }
    if (error != simdjson::SUCCESS) {
      fail(Fault::kInput, name, " is not valid JSON: ", simdjson::error_message(error));
    }
    return {root, nullptr, name};
  }

  [[nodiscard]] std::optional<Json> find(std::string_view key) const& {
    std::optional<Json> found;
    for (const auto& member : as<simdjson::dom::object>("an object")) {
      if (member.key != key) continue;
      if (found) reject("has the key ", key, " twice");
      found = {member.value, this, key};
    }
    return found;
  }
  Json operator[](std::string_view key) const& {
    const std::optional<Json> found = find(key);
    if (!found) reject("has no key ", key);
    return *found;
  }
  void find(std::string_view key) const&& = delete;
  void operator[](std::string_view key) const&& = delete;

  // Calls visit(item, index) for each item of a list that must have `length` of them.
  template <class Visit>
  void each(size_t length, Visit visit) const {
    const auto items = as<simdjson::dom::array>("a list");
    if (items.size() != length) reject("has ", items.size(), " items instead of ", length);
    size_t index = 0;
    for (const simdjson::dom::element item : items) {
      visit(Json{item, this, {}, index}, index);
      ++index;
    }
  }

  [[nodiscard]] bool is_string() const { return value_.is_string(); }
  [[nodiscard]] std::string_view string() const { return as<std::string_view>("a string"); }
  [[nodiscard]] uint64_t integer(uint64_t most = UINT64_MAX) const {
    const auto number = as<uint64_t>("a whole number from 0 up");
    if (number > most) reject("is ", number, ", but can be at most ", most);
    return number;
  }
  [[nodiscard]] Bytes32 bytes() const {
    Bytes32 all;
    each(all.size(), [&](const Json& item, size_t i) { all[i] = item.integer(UINT8_MAX); });
    return all;
  }
  [[nodiscard]] Fr element() const {
    const std::optional<Fr> value = Fr::from_bytes(bytes());
    if (!value) reject("is not a field element");
    return *value;
  }

  template <class... Parts>
  [[noreturn]] void reject(const Parts&... complaint) const {
    std::string path;
    const Json* step = this;
    for (; step->parent_ != nullptr; step = step->parent_) {
      path.insert(0, step->key_.empty() ? concat('[', step->index_, ']') : concat('.', step->key_));
    }
    fail(Fault::kInput, step->key_, path.empty() ? "" : ": " + path.substr(1), ' ', complaint...);
  }

 private:
  Json(simdjson::dom::element value, const Json* parent, std::string_view key, size_t index = 0)
      : value_(value), parent_(parent), key_(key), index_(index) {}

  template <class T>
  [[nodiscard]] T as(const char* wanted) const {
    T typed{};
    if (value_.get(typed) != simdjson::SUCCESS) reject("is not ", wanted);
    return typed;
  }

  simdjson::dom::element value_;
  const Json* parent_;
  std::string_view key_;  // empty in a list; for the root, the name of the text
  size_t index_;
};

}  // namespace filprove::filecoin::porep
