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

Poseidon::Poseidon(unsigned arity, const Fr& tag)
    : partial_rounds_(arity == 2 ? 55 : kMaxPartialRounds),
      mds_(cauchy_matrix(arity + 1)),
      mix_(mds_.begin(), mds_.end()) {
  derive_keys();
  derive_recurrence();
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

// From the last round backwards: the next round's constants are pulled through the matrix. An
// S-box takes its element as its key. Elements without an S-box go on to the round before.
void Poseidon::derive_keys() {
  const unsigned width = mds_.size();
  Grain grain(width, partial_rounds_);
  FrMatrix constants(kFullRounds + partial_rounds_, FrVector(width));
  for (FrVector& round : constants) {
    for (Fr& constant : round) constant = grain.next_element();
  }

  const FrMatrix unmix = invert(mds_);
  keys_.assign(constants.size(), FrVector(width));
  for (size_t round = constants.size() - 1; round-- > 0;) {
    keys_[round] = multiply({constants[round + 1]}, unmix)[0];
    if (round < kHalfFullRounds || round >= kHalfFullRounds + partial_rounds_) continue;
    for (unsigned i = 1; i < width; ++i) constants[round][i] += keys_[round][i];
    keys_[round].resize(1);
  }
  first_keys_ = constants[0];
}

// In partial round k the S-box turns x[k] into y[k], and the other n elements, u[k], change only
// linearly. So u need not be kept. Each of x[1] to x[n] is a linear form in u[0] and the y before
// it; after that, the last n pairs (y[k], x[k + 1]) determine u, and with one more y the next x.
// A round then costs one dot product instead of a matrix.
void Poseidon::derive_recurrence() {
  const size_t n = arity();
  const auto unit = [&](size_t i) {
    FrVector form(2 * n);
    form[i] = Fr::one();
    return form;
  };

  // Run n rounds on forms in u[0], y[0], ..., y[n - 1].
  FrMatrix state(n + 1);
  for (size_t i = 0; i < n; ++i) state[i + 1] = unit(i);
  FrMatrix seen(2 * n);  // x[1] to x[n], then y[0] to y[n - 1]
  for (size_t k = 0; k < n; ++k) {
    seen[n + k] = state[0] = unit(n + k);
    state = multiply(mds_, state);
    seen[k] = state[0];
    early_inputs_.emplace_back(std::span(state[0]).first(n + k + 1));
  }

  FrMatrix rest;  // u[n], in terms of the pairs
  for (const FrVector& form : multiply(FrMatrix(state.begin() + 1, state.end()), invert(seen))) {
    rest.emplace_back();
    for (size_t k = 0; k < n; ++k) rest.back().insert(rest.back().end(), {form[n + k], form[k]});
    rest_of_state_.emplace_back(rest.back());
  }
  FrVector next = multiply({FrVector(mds_[0].begin() + 1, mds_[0].end())}, rest)[0];
  next.push_back(mds_[0][0]);
  later_input_ = LinearForm(next);
}

unsigned Poseidon::trace_size() const {
  return (3 * arity()) + (4 * (((kFullRounds - 1) * mds_.size()) + partial_rounds_)) + 1;
}

Fr Poseidon::hash(std::span<const Fr> preimage) const {
  std::array<Fr, 4 * ((kFullRounds * kMaxWidth) + kMaxPartialRounds)> unused;
  return trace(preimage, unused.data());
}

Fr* Poseidon::partial_rounds(Fr* state, Fr* out) const {
  const size_t n = arity();
  std::array<Fr, 2 * kMaxArity> start;
  std::array<Fr, 2 * kMaxPartialRounds> pairs;
  std::copy_n(state + 1, n, start.begin());
  Fr& x = state[0];
  for (size_t k = 0; k < partial_rounds_; ++k) {
    *out++ = x;
    pairs[2 * k] = box(x, keys_[kHalfFullRounds + k][0], out);
    if (k < n) start[n + k] = pairs[2 * k];
    x = k < n ? early_inputs_[k](start.data()) : later_input_(&pairs[2 * (k - n)]);
    pairs[(2 * k) + 1] = x;
  }
  for (size_t i = 0; i < n; ++i)
    state[i + 1] = rest_of_state_[i](&pairs[2 * (partial_rounds_ - n)]);
  return out;
}

Fr Poseidon::trace(std::span<const Fr> preimage, Fr* out) const {
  const size_t width = mds_.size();
  std::array<Fr, kMaxWidth> state;
  std::array<Fr, kMaxWidth> boxed = {boxed_tag_};
  for (size_t i = 1; i < width; ++i) {
    boxed[i] = box(preimage[i - 1] + first_keys_[i], keys_[0][i], out);
  }
  for (size_t round = 1; round < keys_.size(); ++round) {
    for (size_t i = 0; i < width; ++i) state[i] = mix_[i](boxed.data());
    if (round == kHalfFullRounds) {
      out = partial_rounds(state.data(), out);
      round += partial_rounds_;
    }
    for (size_t i = 0; i < width; ++i) {
      *out++ = state[i];
      boxed[i] = box(state[i], keys_[round][i], out);
    }
  }
  return *out = mix_[1](boxed.data());
}

}  // namespace filprove
