#include "frontends/json_text.h"

#include <simdjson.h>

#include <algorithm>
#include <charconv>

#include "base/text.h"
#include "filecoin/excerpt.h"
#include "filecoin/porep/base64.h"

namespace filprove::frontends {
namespace {

namespace ondemand = simdjson::ondemand;

constexpr std::string_view kSpace = " \t\r\n";

std::string_view trim(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(kSpace), text.size()));
  return text.substr(0, text.find_last_not_of(kSpace) + 1);
}

// One pass over a value. simdjson reads a little past it, for which JsonText::of has made room.
class Pass {
 public:
  Pass(const JsonText& value, char first, std::string_view wanted) : value_(value) {
    const std::string_view text = value.text();
    if (!text.starts_with(first)) value.reject("is not ", wanted);
    check(parser_.iterate(text.data(), text.size(), text.size() + simdjson::SIMDJSON_PADDING)
              .get(document_));
  }

  ondemand::document& document() { return document_; }

  void check(simdjson::error_code error) const {
    if (error == simdjson::SUCCESS) return;
    if (error == simdjson::MEMALLOC) {
      fail(Fault::kResource, "out of memory while reading ", value_.name());
    }
    value_.reject("is not valid JSON: ", simdjson::error_message(error));
  }

  // The text of a member or item. simdjson skips a value by counting brackets, so a malformed one
  // can take the closing bracket with it, and what follows then has a senseless length. It also
  // skips from a string and a colon to the next closing bracket.
  std::string_view inner(simdjson::simdjson_result<std::string_view> raw) const {
    std::string_view part;
    check(std::move(raw).get(part));
    const std::string_view whole = value_.text();
    const size_t end = static_cast<size_t>(part.data() - whole.data()) + part.size();
    if (end >= whole.size() || whole[end] == ':') check(simdjson::TAPE_ERROR);
    return part;
  }

  void end() const {
    if (!document_.at_end()) check(simdjson::TRAILING_CONTENT);
  }

 private:
  const JsonText& value_;
  ondemand::parser parser_;
  ondemand::document document_;
};

}  // namespace

JsonText::JsonText(std::string_view text, std::string name)
    : text_(trim(text)), name_(std::move(name)) {}

JsonText JsonText::of(std::string& text, std::string name) {
  text.reserve(text.size() + simdjson::SIMDJSON_PADDING);
  return {text, std::move(name)};
}

JsonObject JsonText::object() const {
  Pass pass(*this, '{', "a JSON object");
  ondemand::object members;
  pass.check(pass.document().get_object().get(members));
  JsonObject object;
  object.name_ = name_;
  for (auto member : members) {
    std::string_view key;
    pass.check(member.escaped_key().get(key));
    const std::string_view value = pass.inner(member.value().raw_json());
    if (object.find(key)) reject("has the key ", filecoin::excerpt(key), " twice");
    if (object.members_.size() == JsonObject::kMaxMembers) {
      reject("has more than ", JsonObject::kMaxMembers, " members");
    }
    // No key that is asked for is this long.
    key = key.substr(0, 128);
    object.members_.emplace_back(key, JsonText(value, name_ + '.' + std::string(key)));
  }
  pass.end();
  return object;
}

std::vector<std::pair<std::string, JsonText>> JsonText::entries() const {
  Pass pass(*this, '{', "a JSON object");
  ondemand::object members;
  pass.check(pass.document().get_object().get(members));
  std::vector<std::pair<std::string, JsonText>> entries;
  for (auto member : members) {
    std::string_view key;
    pass.check(member.unescaped_key().get(key));
    entries.emplace_back(
        key, JsonText(pass.inner(member.value().raw_json()), name_ + '.' + filecoin::excerpt(key)));
  }
  pass.end();
  return entries;
}

std::vector<JsonText> JsonText::list(size_t most) const {
  if (is_null()) return {};
  Pass pass(*this, '[', "a list");
  ondemand::array items;
  pass.check(pass.document().get_array().get(items));
  std::vector<JsonText> list;
  for (auto item : items) {
    const std::string_view value = pass.inner(item.raw_json());
    if (list.size() == most) reject("has more than ", most, " items");
    list.push_back({value, name_ + '[' + std::to_string(list.size()) + ']'});
  }
  pass.end();
  return list;
}

std::string JsonText::string() const {
  Pass pass(*this, '"', "a string");
  std::string_view value;
  pass.check(pass.document().get_string().get(value));
  return std::string(value);
}

uint64_t JsonText::integer(uint64_t most) const {
  const auto number = whole_number<uint64_t>(text_);
  if (!number || *number > most) {
    reject("is not a whole number from 0 to ", most);
  }
  return *number;
}

bool JsonText::flag() const {
  if (text_ != "true" && text_ != "false") reject("is neither true nor false");
  return text_ == "true";
}

std::string JsonText::base64_bytes() const {
  const std::string digits = string();
  std::string bytes(filecoin::porep::most_decoded_bytes(digits.size()), '\0');
  const std::optional<size_t> size = filecoin::porep::decode_base64(digits, bytes.data());
  if (!size) reject("is not base64");
  bytes.resize(*size);
  return bytes;
}

std::string JsonText::listed_bytes() const {
  Pass pass(*this, '[', "a list");
  ondemand::array items;
  pass.check(pass.document().get_array().get(items));
  std::string bytes;
  for (auto item : items) {
    uint64_t byte = 0;
    if (item.get_uint64().get(byte) != simdjson::SUCCESS || byte > UINT8_MAX) {
      reject("has something other than a number from 0 to 255 as item ", bytes.size());
    }
    bytes += static_cast<char>(byte);
  }
  pass.end();
  return bytes;
}

std::optional<JsonText> JsonObject::find(std::string_view key) const {
  for (const auto& [name, value] : members_) {
    if (name == key) return value;
  }
  return std::nullopt;
}

JsonText JsonObject::operator[](std::string_view key) const {
  std::optional<JsonText> value = find(key);
  if (!value) fail(Fault::kInput, name_, " has no key ", key);
  return *std::move(value);
}

std::string_view text_after_key(std::string_view text, std::string_view key) {
  const size_t at = text.find(concat('"', key, '"'));
  if (at == std::string_view::npos) return {};
  text = trim(text.substr(at + key.size() + 2));
  return text.starts_with(':') ? trim(text.substr(1)) : std::string_view();
}

std::optional<uint64_t> number_after_key(std::string_view text, std::string_view key) {
  text = text_after_key(text, key);
  uint64_t number = 0;
  if (std::from_chars(text.begin(), text.end(), number).ec != std::errc()) return std::nullopt;
  return number;
}

std::optional<uint64_t> find_id(std::string_view text) { return number_after_key(text, "id"); }

}  // namespace filprove::frontends
