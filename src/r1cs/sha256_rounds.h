// The SHA-256 compression function, in the order in which its circuit allocates variables.
#pragma once

#include <array>
#include <cstdint>

namespace filprove::r1cs {

inline constexpr std::array<uint32_t, 8> kSha256Start = {
    0x6a09e667, 0xbb67ae85, 0x3c6ef372, 0xa54ff53a, 0x510e527f, 0x9b05688c, 0x1f83d9ab, 0x5be0cd19};

inline constexpr std::array<uint32_t, 64> kSha256RoundConstants = {
    0x428a2f98, 0x71374491, 0xb5c0fbcf, 0xe9b5dba5, 0x3956c25b, 0x59f111f1, 0x923f82a4, 0xab1c5ed5,
    0xd807aa98, 0x12835b01, 0x243185be, 0x550c7dc3, 0x72be5d74, 0x80deb1fe, 0x9bdc06a7, 0xc19bf174,
    0xe49b69c1, 0xefbe4786, 0x0fc19dc6, 0x240ca1cc, 0x2de92c6f, 0x4a7484aa, 0x5cb0a9dc, 0x76f988da,
    0x983e5152, 0xa831c66d, 0xb00327c8, 0xbf597fc7, 0xc6e00bf3, 0xd5a79147, 0x06ca6351, 0x14292967,
    0x27b70a85, 0x2e1b2138, 0x4d2c6dfc, 0x53380d13, 0x650a7354, 0x766a0abb, 0x81c2c92e, 0x92722c85,
    0xa2bfe8a1, 0xa81a664b, 0xc24b8b70, 0xc76c51a3, 0xd192e819, 0xd6990624, 0xf40e3585, 0x106aa070,
    0x19a4c116, 0x1e376c08, 0x2748774c, 0x34b0bcb5, 0x391c0cb3, 0x4ed8aa4a, 0x5b9cca4f, 0x682e6ff3,
    0x748f82ee, 0x78a5636f, 0x84c87814, 0x8cc70208, 0x90befffa, 0xa4506ceb, 0xbef9a3f7, 0xc67178f2};

// `inputs` holds the eight chaining words and then the sixteen of the message. `Gates` computes on
// words, either with values or with rows. Adding words costs nothing until reduce() takes the sum
// modulo 2^32, and each sum is reduced as late as it can be.
template <class Gates, class Word>
std::array<Word, 8> sha256_compress(Gates& gates, const std::array<Word, 24>& inputs) {
  const auto sigma = [&](const Word& x, int first, int second, const Word& third) {
    return gates.differ(gates.differ(Gates::rotate(x, first), Gates::rotate(x, second)), third);
  };

  std::array<Word, 64> w;
  for (size_t i = 0; i < 16; ++i) w[i] = inputs[8 + i];
  for (size_t i = 16; i < 64; ++i) {
    const Word s0 = sigma(w[i - 15], 7, 18, Gates::shift(w[i - 15], 3));
    const Word s1 = sigma(w[i - 2], 17, 19, Gates::shift(w[i - 2], 10));
    w[i] = gates.reduce(w[i - 16] + s0 + w[i - 7] + s1);
  }

  // a[i + 3] and e[i + 3] enter round i; the three before each are b, c, d and f, g, h.
  std::array<Word, 68> a = {inputs[3], inputs[2], inputs[1], inputs[0]};
  std::array<Word, 68> e = {inputs[7], inputs[6], inputs[5], inputs[4]};
  for (size_t i = 0; i < 64; ++i) {
    if (i > 0) e[i + 3] = gates.reduce(e[i + 3]);
    const Word s1 = sigma(e[i + 3], 6, 11, Gates::rotate(e[i + 3], 25));
    const Word choice = gates.choose(e[i + 3], e[i + 2], e[i + 1]);
    const Word shared = e[i] + s1 + choice + Gates::constant(kSha256RoundConstants[i]) + w[i];
    if (i > 0) a[i + 3] = gates.reduce(a[i + 3]);
    const Word s0 = sigma(a[i + 3], 2, 13, Gates::rotate(a[i + 3], 22));
    e[i + 4] = shared + a[i];
    a[i + 4] = shared + s0 + gates.majority(a[i + 3], a[i + 2], a[i + 1]);
  }

  std::array<Word, 8> outputs;
  for (size_t i = 0; i < 8; ++i) {
    outputs[i] = gates.reduce(inputs[i] + (i < 4 ? a[67 - i] : e[71 - i]));
  }
  return outputs;
}

}  // namespace filprove::r1cs
