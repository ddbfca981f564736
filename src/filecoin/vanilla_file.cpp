#include "filecoin/vanilla_file.h"

#include <simdjson.h>

#include <algorithm>

#include "base/error.h"
#include "filecoin/circuit_id.h"
#include "filecoin/excerpt.h"
#include "filecoin/porep/base64.h"

namespace filprove::filecoin {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view kSpace = " \t\r\n";
// The limit on a request's list entries.
constexpr size_t kMaxProofs = 16'384;

// Both layouts have the length of a list near their start, and nothing else there is fixed: 1 after
// a PoSt's sector number and comm_r, and the number of apex leaves after SnapDeals' comm_c.
bool has_length_at(std::string_view bytes, size_t offset) {
  return bytes.size() >= offset + 8 && bytes[offset] != 0 &&
         bytes.substr(offset + 1, 7) == "\0\0\0\0\0\0\0"sv;
}
bool is_post_proof(std::string_view bytes) { return has_length_at(bytes, 40); }
bool is_snap_proof(std::string_view bytes) { return has_length_at(bytes, 32); }

[[noreturn]] void refuse(std::string_view what) {
  fail(Fault::kInput, "it is ", what,
       "; a file of vanilla proofs is one proof in bincode, or a JSON array of base64 strings");
}

std::optional<std::string> decode(std::string_view text) {
  std::string digits(text);
  std::erase_if(digits, [](char c) { return kSpace.find(c) != std::string_view::npos; });
  std::string bytes(porep::most_decoded_bytes(digits.size()), '\0');
  const std::optional<size_t> size = porep::decode_base64(digits, bytes.data());
  if (!size) return std::nullopt;
  bytes.resize(*size);
  if (!is_post_proof(bytes) && !is_snap_proof(bytes)) return std::nullopt;
  return bytes;
}

std::vector<std::string> proofs_in_json(std::string_view text) {
  // Counted first, since the parser takes many times a list's size.
  if (std::ranges::count(text, ',') >= static_cast<ptrdiff_t>(kMaxProofs)) {
    refuse(concat("JSON with over ", kMaxProofs, " values"));
  }
  simdjson::dom::parser parser;
  simdjson::dom::element root;
  if (parser.parse(text.data(), text.size()).get(root) != simdjson::SUCCESS) {
    refuse("malformed or truncated JSON");
  }
  std::vector<std::string> proofs;
  const auto add = [&](simdjson::dom::element value) {
    std::string_view digits;
    std::optional<std::string> proof;
    if (value.get(digits) == simdjson::SUCCESS) proof = decode(digits);
    if (!proof)
      refuse(concat("JSON whose entry ", proofs.size(), " is no vanilla proof in base64"));
    proofs.push_back(std::move(*proof));
  };
  if (simdjson::dom::array list; root.get(list) == simdjson::SUCCESS) {
    for (const simdjson::dom::element value : list) add(value);
  } else {
    add(root);
  }
  if (proofs.empty()) refuse("an empty JSON array");
  return proofs;
}

std::vector<std::string> proofs_in(std::string_view contents) {
  if (is_post_proof(contents) || is_snap_proof(contents)) return {std::string(contents)};
  if (contents.starts_with("\x1f\x8b\x08") || contents.starts_with("\x28\xb5\x2f\xfd")) {
    refuse("compressed");
  }
  if (contents.starts_with("\xff\xfe") || contents.starts_with("\xfe\xff")) {
    fail(Fault::kInput, "it is in UTF-16; save it as UTF-8");
  }
  std::string_view text = contents;
  if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
  text.remove_prefix(std::min(text.find_first_not_of(kSpace), text.size()));
  if (text.empty()) refuse("empty");
  const bool is_text = std::ranges::all_of(text.substr(0, 64), [](unsigned char c) {
    return c >= ' ' || kSpace.find(static_cast<char>(c)) != std::string_view::npos;
  });
  if (!is_text) refuse("binary data of another format, or cut short");
  if (text.starts_with('{')) refuse("a JSON object");
  if (text.starts_with('[') || text.starts_with('"')) return proofs_in_json(text);
  if (std::optional<std::string> proof = decode(text)) return {std::move(*proof)};
  refuse(concat("text that starts with ", excerpt(text.substr(0, 20))));
}

}  // namespace

std::vector<std::string> vanilla_proofs_in(std::string_view contents, Kind kind) {
  std::vector<std::string> proofs = proofs_in(contents);
  const bool is_snap = kind == Kind::kSnap;
  if (!std::ranges::all_of(proofs, is_snap ? is_snap_proof : is_post_proof)) {
    fail(Fault::kInput, "it holds a vanilla proof of ", is_snap ? "a PoSt" : "SnapDeals",
         ", not of ", names_of(kind).title);
  }
  return proofs;
}

}  // namespace filprove::filecoin
