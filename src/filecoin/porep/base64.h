// Standard base64, over OpenSSL. Decoding uses all threads.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace filprove::filecoin::porep {

void append_base64(std::string& text, std::string_view bytes);

constexpr size_t most_decoded_bytes(size_t digits) { return (digits + 3) / 4 * 3; }
// Returns the number of bytes written to `out`, or nothing if `text` is not base64. The padding
// may be missing.
std::optional<size_t> decode_base64(std::string_view text, char* out);

}  // namespace filprove::filecoin::porep
