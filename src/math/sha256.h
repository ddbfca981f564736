// SHA-256 over bytes, from OpenSSL.
#pragma once

#include <array>
#include <bit>
#include <concepts>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "math/fr.h"

struct evp_md_ctx_st;

namespace filprove {

class Sha256 {
 public:
  Sha256();

  Sha256& add(std::span<const uint8_t> bytes);
  Sha256& add(std::string_view text);
  Sha256& add(const Fr& element) { return add(element.to_bytes()); }
  template <std::unsigned_integral T>
  Sha256& add_little_endian(T value) {
    return add(std::bit_cast<std::array<uint8_t, sizeof(T)>>(value));
  }
  template <std::unsigned_integral T>
  Sha256& add_big_endian(T value) {
    std::array<uint8_t, sizeof(T)> bytes{};
    for (size_t i = sizeof(T); i-- > 0; value >>= 8) bytes[i] = static_cast<uint8_t>(value);
    return add(bytes);
  }

  // One of these ends the hash.
  Bytes32 finish();
  std::string finish_as_hex();
  // The digest as a little-endian integer, cut to 254 bits.
  Fr finish_as_element();

 private:
  std::unique_ptr<evp_md_ctx_st, void (*)(evp_md_ctx_st*)> context_;
};

}  // namespace filprove
