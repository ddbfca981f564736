// The scalar field of BLS12-381.
#pragma once

#include <blst.h>

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>

namespace filprove {

using Bytes32 = std::array<uint8_t, 32>;

// An element in Montgomery form, always fully reduced. All-zero bytes are the element 0.
class Fr {
 public:
  using Limbs = std::array<uint64_t, 4>;  // a 256-bit integer, least significant first

  constexpr Fr() = default;
  explicit Fr(uint64_t value) : Fr(from_limbs({value, 0, 0, 0})) {}

  static constexpr Fr one() {
    return Fr(
        blst_fr{{0x00000001fffffffe, 0x5884b7fa00034802, 0x998c4fefecbc4ff5, 0x1824b159acc5056f}});
  }
  // The integer modulo r.
  static Fr from_limbs(const Limbs& limbs) {
    Fr result;
    blst_fr_from_uint64(&result.value_, limbs.data());
    return result;
  }
  // 32 little-endian bytes; nothing unless they are below r.
  static std::optional<Fr> from_bytes(std::span<const uint8_t, 32> bytes);
  // Uniform, from the operating system.
  static Fr random();
  // 7^((r - 1) / 2^log_order), for log_order up to 32.
  static Fr root_of_unity(unsigned log_order);

  [[nodiscard]] Limbs to_limbs() const {
    Limbs limbs;
    blst_uint64_from_fr(limbs.data(), &value_);
    return limbs;
  }
  [[nodiscard]] Bytes32 to_bytes() const;
  // "0x" and 64 digits, most significant first.
  [[nodiscard]] std::string to_hex() const;

  [[nodiscard]] bool is_zero() const { return *this == Fr(); }
  [[nodiscard]] Fr square() const {
    Fr result;
    blst_fr_sqr(&result.value_, &value_);
    return result;
  }
  // The inverse of 0 is 0.
  [[nodiscard]] Fr inverse() const;
  [[nodiscard]] Fr pow(uint64_t exponent) const;

  friend bool operator==(const Fr& a, const Fr& b) {
    const limb_t* x = a.value_.l;
    const limb_t* y = b.value_.l;
    return ((x[0] ^ y[0]) | (x[1] ^ y[1]) | (x[2] ^ y[2]) | (x[3] ^ y[3])) == 0;
  }
  friend Fr operator+(const Fr& a, const Fr& b) { return apply(blst_fr_add, a, b); }
  friend Fr operator-(const Fr& a, const Fr& b) { return apply(blst_fr_sub, a, b); }
  friend Fr operator*(const Fr& a, const Fr& b) { return apply(blst_fr_mul, a, b); }
  Fr operator-() const { return Fr() - *this; }
  Fr& operator+=(const Fr& other) { return update(blst_fr_add, other); }
  Fr& operator-=(const Fr& other) { return update(blst_fr_sub, other); }
  Fr& operator*=(const Fr& other) { return update(blst_fr_mul, other); }

 private:
  using Operation = void(blst_fr*, const blst_fr*, const blst_fr*);

  constexpr explicit Fr(const blst_fr& value) : value_(value) {}
  static Fr apply(Operation* operation, const Fr& a, const Fr& b) {
    Fr result;
    operation(&result.value_, &a.value_, &b.value_);
    return result;
  }
  Fr& update(Operation* operation, const Fr& other) {
    operation(&value_, &value_, &other.value_);
    return *this;
  }

  blst_fr value_{};
};

// Replaces each element by its inverse, at three products each. None may be 0.
void invert_all(std::span<Fr> values);

}  // namespace filprove
