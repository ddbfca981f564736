#include "filecoin/porep/outline.h"

#include <emmintrin.h>

#include <bit>
#include <charconv>

#include "base/error.h"
#include "filecoin/limits.h"

namespace filprove::filecoin::porep {
namespace {

constexpr size_t kPieceDepth = 3;
constexpr size_t kLongString = 1024;
constexpr char kPlaceholderMark = '@';  // not a digit of base64

// Like find_first_of, but sixteen bytes at a time. Returns the size if there is none.
template <char... kWanted>
size_t find_any(std::string_view text, size_t from) {
  for (; from + sizeof(__m128i) <= text.size(); from += sizeof(__m128i)) {
    const __m128i bytes = _mm_loadu_si128(reinterpret_cast<const __m128i*>(text.data() + from));
    const unsigned hits = _mm_movemask_epi8((_mm_cmpeq_epi8(bytes, _mm_set1_epi8(kWanted)) | ...));
    if (hits != 0) return from + std::countr_zero(hits);
  }
  while (from < text.size() && ((text[from] != kWanted) && ...)) ++from;
  return std::min(from, text.size());
}

size_t closing_quote(std::string_view json, size_t opening) {
  size_t at = find_any<'"', '\\'>(json, opening + 1);
  while (at < json.size() && json[at] == '\\') at = find_any<'"', '\\'>(json, at + 2);
  return at;
}

}  // namespace

Outline::Outline(std::string_view json, std::string_view name) {
  size_t copied = 0;
  const auto copy_up_to = [&](size_t end) {
    if (text_.size() + (end - copied) > kMaxOutlineBytes) {
      fail(Fault::kInput, name, " is past the limit of ", kMaxOutlineBytes,
           " bytes of JSON beside its proofs");
    }
    text_.append(json.substr(copied, end - copied));
  };
  const auto cut = [&](size_t first, size_t last) {
    copy_up_to(first);
    text_ += '"' + (kPlaceholderMark + std::to_string(pieces_.size())) + '"';
    pieces_.push_back(json.substr(first, last + 1 - first));
    copied = last + 1;
  };

  size_t depth = 0;
  size_t piece_start = 0;
  const auto next = [&](size_t from) { return find_any<'"', '{', '}'>(json, from); };
  for (size_t at = next(0); at < json.size(); at = next(at + 1)) {
    if (json[at] == '"') {
      const size_t opening = at;
      at = closing_quote(json, opening);
      if (at < json.size() && depth < kPieceDepth && at - opening > kLongString) cut(opening, at);
    } else if (json[at] == '{') {
      if (++depth == kPieceDepth) piece_start = at;
      if (depth > kMaxJsonDepth) {
        fail(Fault::kInput, name, " is nested past the depth limit of ", kMaxJsonDepth);
      }
    } else if (depth == 0) {
      fail(Fault::kInput, name, " is not valid JSON: the '}' at byte ", at, " closes nothing");
    } else if (depth-- == kPieceDepth) {
      cut(piece_start, at);
      largest_object_ = std::max(largest_object_, pieces_.back().size());
    }
  }
  if (depth > 0) {
    fail(Fault::kInput, name, " is truncated: its JSON is still open after ", json.size(),
         " bytes");
  }
  copy_up_to(json.size());
}

std::optional<std::string_view> Outline::piece(std::string_view placeholder) const {
  if (!placeholder.starts_with(kPlaceholderMark)) return std::nullopt;
  size_t number = pieces_.size();
  std::from_chars(placeholder.data() + 1, placeholder.data() + placeholder.size(), number);
  return number < pieces_.size() ? std::optional(pieces_[number]) : std::nullopt;
}

}  // namespace filprove::filecoin::porep
