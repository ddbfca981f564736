#include "math/poseidon.h"

#include <algorithm>
#include <array>
#include <bitset>
#include <stdexcept>

namespace filprove {
namespace {

constexpr unsigned kFullRounds = 2 * Poseidon::kHalfFullRounds;
constexpr unsigned kMaxWidth = Poseidon::kMaxArity + 1;
constexpr unsigned kMaxPartialRounds = 57;

// The self-shrinking Grain generator from which the Poseidon paper draws round constants.
class Grain {
 public:
  Grain(unsigned width, unsigned partial_rounds) {
    shift_in(1, 2);  // a prime field
    shift_in(1, 4);  // the S-box
    shift_in(kFieldBits, 12);
    shift_in(width, 12);
    shift_in(kFullRounds, 10);
    shift_in(partial_rounds, 10);
    shift_in(~0U, 30);
    for (int i = 0; i < 160; ++i) step();
  }

  Fr next_element() {
    for (;;) {
      Bytes32 bytes{};
      for (unsigned bit = kFieldBits; bit-- > 0;) bytes[bit / 8] |= next_bit() << (bit % 8);
      if (const auto element = Fr::from_bytes(bytes)) return *element;
    }
  }

 private:
  static constexpr unsigned kFieldBits = 255;

  void shift_in(unsigned value, unsigned bits) {
    while (bits-- > 0) {
      state_ >>= 1;
      state_[79] = (value >> bits & 1) != 0;
    }
  }
  unsigned step() {
    unsigned bit = 0;
    for (const int tap : {0, 13, 23, 38, 51, 62}) bit ^= state_[tap] ? 1 : 0;
    shift_in(bit, 1);
    return bit;
  }
  unsigned next_bit() {
    while (step() == 0) step();
    return step();
  }

  std::bitset<80> state_;
};

FrMatrix cauchy_matrix(unsigned width) {
  FrMatrix matrix(width);
  for (unsigned i = 0; i < width; ++i) {
    for (unsigned j = 0; j < width; ++j) matrix[i].push_back(Fr(i + width + j).inverse());
  }
  return matrix;
}

// Writes x^2, x^4 and x^5 + key, and returns the last.
Fr box(const Fr& x, const Fr& key, Fr*& out) {
  out[0] = x.square();
  out[1] = out[0].square();
  out[2] = (out[1] * x) + key;
  out += 3;
  return out[-1];
}

}  // namespace

Poseidon::Poseidon(unsigned arity, const Fr& tag) : mds_(cauchy_matrix(arity + 1)) {
  const unsigned partial_rounds = arity == 2 ? 55 : kMaxPartialRounds;
  derive_keys(partial_rounds);
  factor_matrix(partial_rounds);
  boxed_tag_ = (tag + first_keys_[0]).pow(5) + keys_[0][0];
}

const Poseidon& Poseidon::of_arity(unsigned arity) {
  const auto shared = []<unsigned kArity>() -> const Poseidon& {
    static const Poseidon instance(kArity, Fr((1U << kArity) - 1));
    return instance;
  };
  if (arity == 2) return shared.operator()<2>();
  if (arity == 8) return shared.operator()<8>();
  if (arity == 11) return shared.operator()<11>();
  throw std::invalid_argument("Poseidon has no parameters for this arity");
}

// From the last round backwards: what the next round would add is pulled through the matrix. An
// S-box keeps its share as its key, and the shares of elements without an S-box travel on.
void Poseidon::derive_keys(unsigned partial_rounds) {
  const unsigned width = mds_.size();
  Grain grain(width, partial_rounds);
  FrMatrix constants(kFullRounds + partial_rounds, FrVector(width));
  for (FrVector& round : constants) {
    for (Fr& constant : round) constant = grain.next_element();
  }

  const FrMatrix unmix = invert(mds_);
  keys_.assign(constants.size(), FrVector(width));
  for (size_t round = constants.size() - 1; round-- > 0;) {
    keys_[round] = multiply(unmix, constants[round + 1]);
    if (round < kHalfFullRounds || round >= kHalfFullRounds + partial_rounds) continue;
    for (unsigned i = 1; i < width; ++i) constants[round][i] += keys_[round][i];
    keys_[round].resize(1);
  }
  first_keys_ = constants[0];
}

// Let N be the matrix without its first row and column. A partial S-box commutes with N, so N can
// be moved out of each partial round into the one before, which leaves a sparse matrix behind.
void Poseidon::factor_matrix(unsigned partial_rounds) {
  FrMatrix minor;
  for (size_t i = 1; i < mds_.size(); ++i) minor.emplace_back(mds_[i].begin() + 1, mds_[i].end());
  const FrMatrix inverse = invert(minor);

  FrVector row(mds_[0].begin() + 1, mds_[0].end());
  FrVector column = row;
  FrMatrix power = minor;
  sparse_.resize(partial_rounds);
  for (unsigned round = partial_rounds; round-- > 0;) {
    row = multiply(inverse, row);
    sparse_[round] = {row, column};
    sparse_[round].row.insert(sparse_[round].row.begin(), mds_[0][0]);
    column = multiply(minor, column);
    for (FrVector& line : power) line = multiply(minor, line);
  }
  before_sparse_ = {mds_[0]};
  for (size_t i = 0; i < power.size(); ++i) {
    power[i].insert(power[i].begin(), column[i]);
    before_sparse_.push_back(power[i]);
  }
}

unsigned Poseidon::trace_size() const {
  return (3 * arity()) + (4 * (((kFullRounds - 1) * mds_.size()) + sparse_.size())) + 1;
}

Fr Poseidon::hash(std::span<const Fr> preimage) const {
  std::array<Fr, 4 * ((kFullRounds * kMaxWidth) + kMaxPartialRounds)> unused;
  return trace(preimage, unused.data());
}

Fr Poseidon::trace(std::span<const Fr> preimage, Fr* out) const {
  const size_t width = mds_.size();
  std::array<Fr, kMaxWidth> state;
  std::array<Fr, kMaxWidth> boxed;
  auto keys = keys_.begin();
  const auto mix = [&](const FrMatrix& matrix) {
    for (size_t i = 0; i < width; ++i) state[i] = dot(matrix[i], boxed);
  };
  const auto box_all = [&] {
    for (size_t i = 0; i < width; ++i) {
      *out++ = state[i];
      boxed[i] = box(state[i], (*keys)[i], out);
    }
    ++keys;
  };

  boxed[0] = boxed_tag_;
  for (size_t i = 1; i < width; ++i) {
    boxed[i] = box(preimage[i - 1] + first_keys_[i], (*keys)[i], out);
  }
  ++keys;
  for (unsigned round = 1; round < kHalfFullRounds; ++round) {
    mix(mds_);
    box_all();
  }
  mix(before_sparse_);
  for (const Sparse& matrix : sparse_) {
    *out++ = state[0];
    const Fr head = state[0] = box(state[0], (*keys++)[0], out);
    state[0] = dot(matrix.row, state);
    for (size_t i = 1; i < width; ++i) state[i] += matrix.column[i - 1] * head;
  }
  box_all();
  for (unsigned round = 1; round < kHalfFullRounds; ++round) {
    mix(mds_);
    box_all();
  }
  return *out = dot(mds_[1], boxed);
}

}  // namespace filprove
