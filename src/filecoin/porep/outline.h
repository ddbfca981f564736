// Cuts the bulk out of a large JSON text, so that a parser only ever sees small texts, and can work
// on many at once. In a C1 the bulk is the challenges' proofs, and in an envelope one string.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace filprove::filecoin::porep {

class Outline {
 public:
  // Cuts out long strings, and the objects that lie within two others. It looks only at braces and
  // quotes; the rest of the syntax is left to the parser. Throws kInput, calling the text `name`,
  // if it is truncated or past a limit.
  Outline(std::string_view json, std::string_view name);

  // The text, with a short string in the place of each piece.
  [[nodiscard]] const std::string& text() const { return text_; }
  // The piece that such a string stands for, with its braces or quotes.
  [[nodiscard]] std::optional<std::string_view> piece(std::string_view placeholder) const;
  // The size of the largest object that was cut out.
  [[nodiscard]] size_t largest_object() const { return largest_object_; }

 private:
  std::string text_;
  std::vector<std::string_view> pieces_;
  size_t largest_object_ = 0;
};

}  // namespace filprove::filecoin::porep
