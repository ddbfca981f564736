#include "math/sha256.h"

#include <openssl/evp.h>
#include <sodium.h>

#include "base/error.h"

namespace filprove {
namespace {

void require(bool succeeded) {
  if (!succeeded) fail(Fault::kMachine, "OpenSSL cannot compute SHA-256");
}

}  // namespace

Sha256::Sha256() : context_(EVP_MD_CTX_new(), EVP_MD_CTX_free) {
  // Fetched once, because each lookup takes a lock.
  static const EVP_MD* const algorithm = EVP_MD_fetch(nullptr, "SHA256", nullptr);
  require(context_ != nullptr && EVP_DigestInit_ex(context_.get(), algorithm, nullptr) == 1);
}

Sha256& Sha256::add(std::span<const uint8_t> bytes) {
  require(EVP_DigestUpdate(context_.get(), bytes.data(), bytes.size()) == 1);
  return *this;
}

Sha256& Sha256::add(std::string_view text) {
  return add({reinterpret_cast<const uint8_t*>(text.data()), text.size()});
}

Bytes32 Sha256::finish() {
  Bytes32 digest;
  require(EVP_DigestFinal_ex(context_.get(), digest.data(), nullptr) == 1);
  return digest;
}

std::string Sha256::finish_as_hex() {
  const Bytes32 digest = finish();
  std::array<char, 65> digits{};
  return sodium_bin2hex(digits.data(), digits.size(), digest.data(), digest.size());
}

Fr Sha256::finish_as_element() {
  Bytes32 digest = finish();
  digest.back() &= 0x3f;
  return Fr::from_limbs(std::bit_cast<Fr::Limbs>(digest));
}

}  // namespace filprove
