#include "math/fr.h"

#include <sodium.h>

#include <algorithm>
#include <bit>
#include <vector>

#include "base/error.h"
#include "math/modulus.h"

namespace filprove {
namespace {

Fr power(const Fr& base, std::span<const uint64_t> exponent, unsigned lowest_bit) {
  Fr result = Fr::one();
  for (size_t bit = 64 * exponent.size(); bit-- > lowest_bit;) {
    result = result.square();
    if ((exponent[bit / 64] >> (bit % 64) & 1) != 0) result *= base;
  }
  return result;
}

}  // namespace

std::optional<Fr> Fr::from_bytes(std::span<const uint8_t, 32> bytes) {
  static_assert(std::endian::native == std::endian::little);
  Limbs limbs;
  std::ranges::copy(bytes, reinterpret_cast<uint8_t*>(limbs.data()));
  if (!is_reduced(limbs)) return std::nullopt;
  return from_limbs(limbs);
}

Fr Fr::random() {
  static const int started = sodium_init();
  if (started < 0) fail(Fault::kMachine, "the system's random number generator is unavailable");
  for (;;) {
    Bytes32 bytes;
    randombytes_buf(bytes.data(), bytes.size());
    bytes[31] &= 0x7f;
    if (const auto value = from_bytes(bytes)) return *value;
  }
}

Fr Fr::root_of_unity(unsigned log_order) {
  // r - 1 is an odd multiple of 2^32, so dividing it is dropping low bits.
  return log_order == 0 ? one() : power(Fr(7), kModulus, log_order);
}

Bytes32 Fr::to_bytes() const { return std::bit_cast<Bytes32>(to_limbs()); }

std::string Fr::to_hex() const {
  Bytes32 bytes = to_bytes();
  std::ranges::reverse(bytes);
  std::array<char, 65> digits{};
  return concat("0x", sodium_bin2hex(digits.data(), digits.size(), bytes.data(), bytes.size()));
}

Fr Fr::inverse() const {
  Fr result;
  blst_fr_inverse(&result.value_, &value_);
  return result;
}

Fr Fr::pow(uint64_t exponent) const { return power(*this, {&exponent, 1}, 0); }

void invert_all(std::span<Fr> values) {
  std::vector<Fr> before(values.size());
  Fr product = Fr::one();
  for (size_t i = 0; i < values.size(); ++i) {
    before[i] = product;
    product *= values[i];
  }
  Fr inverse = product.inverse();
  for (size_t i = values.size(); i-- > 0;) {
    const Fr value = values[i];
    values[i] = inverse * before[i];
    inverse *= value;
  }
}

}  // namespace filprove
