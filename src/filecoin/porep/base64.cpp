#include "filecoin/porep/base64.h"

#include <openssl/evp.h>
#include <tbb/parallel_for.h>

#include <atomic>

namespace filprove::filecoin::porep {
namespace {

// A group is four digits, or three bytes.
constexpr size_t kGroupsPerPiece = 1 << 16;

bool decode_groups(std::string_view digits, char* out) {
  const int written = EVP_DecodeBlock(reinterpret_cast<uint8_t*>(out),
                                      reinterpret_cast<const uint8_t*>(digits.data()),
                                      static_cast<int>(digits.size()));
  return written == static_cast<int>(most_decoded_bytes(digits.size()));
}

}  // namespace

void append_base64(std::string& text, std::string_view bytes) {
  constexpr size_t kPieceBytes = 3 * kGroupsPerPiece;
  std::string digits((4 * kGroupsPerPiece) + 1, '\0');
  for (size_t start = 0; start < bytes.size(); start += kPieceBytes) {
    const std::string_view piece = bytes.substr(start, kPieceBytes);
    const int written = EVP_EncodeBlock(reinterpret_cast<uint8_t*>(digits.data()),
                                        reinterpret_cast<const uint8_t*>(piece.data()),
                                        static_cast<int>(piece.size()));
    text.append(digits, 0, written);
  }
}

std::optional<size_t> decode_base64(std::string_view text, char* out) {
  for (int i = 0; i < 2 && text.ends_with('='); ++i) text.remove_suffix(1);
  if (text.size() % 4 == 1) return std::nullopt;
  const std::string_view whole = text.substr(0, text.size() / 4 * 4);

  std::atomic<bool> valid = true;
  tbb::parallel_for(size_t{0}, whole.size(), 4 * kGroupsPerPiece, [&](size_t start) {
    const std::string_view piece = whole.substr(start, 4 * kGroupsPerPiece);
    // OpenSSL would read padding in the middle as zeros.
    if (piece.find('=') != std::string_view::npos || !decode_groups(piece, out + (start / 4 * 3))) {
      valid = false;
    }
  });
  if (std::string last(text.substr(whole.size())); !last.empty()) {
    last.resize(4, 'A');
    if (!decode_groups(last, out + (whole.size() / 4 * 3))) valid = false;
  }
  return valid ? std::optional(text.size() * 3 / 4) : std::nullopt;
}

}  // namespace filprove::filecoin::porep
