#include "cuda/trees/poseidon_tables.h"

#include <cstring>
#include <stdexcept>

#include "cuda/trees/constant_product.h"
#include "math/poseidon.h"

namespace filprove::cuda {
namespace {

Fr dot(const FrVector& a, const FrVector& b) {
  Fr sum;
  for (size_t i = 0; i < a.size(); ++i) sum += a[i] * b[i];
  return sum;
}

FrVector scaled(FrVector values, const Fr& factor) {
  for (Fr& value : values) value *= factor;
  return values;
}

// The elements without an S-box change as u[k + 1] = A u[k] + b y[k]. Then u[k] is the sum of
// basis[.][i] w[k - i].
struct CanonicalForm {
  explicit CanonicalForm(const FrMatrix& mds) {
    const size_t n = mds.size() - 1;
    const auto next = [&](const FrVector& u, const Fr& y) {
      FrVector state = {y};
      state.insert(state.end(), u.begin(), u.end());
      FrVector result;
      for (size_t i = 1; i <= n; ++i) result.push_back(dot(mds[i], state));
      return result;
    };
    // A^n b is the sum of a[i] A^(n - 1 - i) b.
    FrMatrix powers(n);
    FrVector power = next(FrVector(n), Fr::one());
    for (size_t i = n; i-- > 0; power = next(power, Fr())) powers[i] = power;
    a = multiply({power}, invert(powers))[0];

    basis.assign(n, FrVector(n));
    FrVector column = powers.back();
    for (size_t i = 0; i < n; column = next(column, -a[i++])) {
      for (size_t j = 0; j < n; ++j) basis[j][i] = column[j];
    }
    c = multiply({FrVector(mds[0].begin() + 1, mds[0].end())}, basis)[0];
  }

  FrVector a;
  FrVector c;
  FrMatrix basis;
};

class TableMaker {
 public:
  explicit TableMaker(uint32_t arity)
      : layout_{arity},
        poseidon_(Poseidon::of_arity(arity)),
        mds_(poseidon_.mds()),
        form_(mds_),
        matrices_(layout_.matrices()),
        keys_(layout_.partial_key(layout_.partial_rounds())) {}

  std::vector<uint8_t> make() {
    // A preimage is not in Montgomery form, so it starts with the factor 1.
    Fr factor = boxed(Fr::one());
    for (uint32_t i = 1; i < layout_.width(); ++i) keys_[i] = poseidon_.first_keys()[i].to_bytes();
    keys_[0] = ((poseidon_.boxed_tag() * factor) - offsets(0, factor)[0]).to_bytes();

    const uint32_t last_rounds = Poseidon::kHalfFullRounds + layout_.partial_rounds();
    for (uint32_t step = 0; step <= PoseidonLayout::kDigest; ++step) {
      const uint32_t round =
          step <= PoseidonLayout::kEntry ? step : last_rounds + step - (PoseidonLayout::kExit + 1);
      if (step == PoseidonLayout::kEntry) {
        put_step(step, entry_matrix(factor), offsets(round, factor));
        put_partial_rounds();
      } else if (step == PoseidonLayout::kExit) {
        put_step(step, exit_matrix(), FrVector(layout_.width()));
        factor = boxed(Fr::one());
      } else if (step == PoseidonLayout::kDigest) {
        put_step(step, {scaled(mds_[1], factor.inverse())}, offsets(round, factor));
      } else {
        put_step(step, mds_, offsets(round, factor));
        factor = boxed(factor);
      }
    }

    const auto matrices = std::as_bytes(std::span(matrices_));
    const auto keys = std::as_bytes(std::span(keys_));
    std::vector<uint8_t> bytes(matrices.size() + keys.size());
    std::memcpy(bytes.data(), matrices.data(), matrices.size());
    std::memcpy(bytes.data() + matrices.size(), keys.data(), keys.size());
    return bytes;
  }

 private:
  // The factor of an S-box's output, from that of its input.
  [[nodiscard]] Fr boxed(const Fr& factor) const { return factor.pow(5) * radix_.pow(4).inverse(); }

  // What the kernel's S-boxes lack in a round: their keys, less their excess.
  [[nodiscard]] FrVector offsets(uint32_t round, const Fr& factor) const {
    FrVector result = scaled(poseidon_.keys()[round], factor);
    for (Fr& offset : result) offset -= Fr(kPowerExcess);
    return result;
  }

  // Before round k, w[k - i] is in slot (k - i) mod n, and x in slot n.
  [[nodiscard]] uint32_t slot(uint32_t round, uint32_t i) const {
    return (round + layout_.arity - i) % layout_.arity;
  }

  [[nodiscard]] FrMatrix entry_matrix(const Fr& factor) const {
    const FrMatrix w = multiply(invert(form_.basis), FrMatrix(mds_.begin() + 1, mds_.end()));
    FrMatrix matrix(layout_.width());
    for (uint32_t i = 0; i < layout_.arity; ++i) {
      matrix[slot(0, i)] = scaled(w[i], w_factor_ * factor.inverse());
    }
    matrix.back() = scaled(mds_[0], x_factor_ * factor.inverse());
    return matrix;
  }

  [[nodiscard]] FrMatrix exit_matrix() const {
    FrMatrix matrix(layout_.width(), FrVector(layout_.width()));
    matrix[0].back() = x_factor_.inverse();
    for (uint32_t j = 0; j < layout_.arity; ++j) {
      const FrVector row = scaled(form_.basis[j], w_factor_.inverse());
      for (uint32_t i = 0; i < layout_.arity; ++i) {
        matrix[j + 1][slot(layout_.partial_rounds(), i)] = row[i];
      }
    }
    return matrix;
  }

  void put_partial_rounds() {
    const FrVector c = scaled(form_.c, x_factor_ * w_factor_.inverse());
    put_sum(layout_.feedback(), 2, form_.a);
    put_sum(layout_.feedback() + 1, 2, c);
    for (uint32_t k = 0; k < layout_.partial_rounds(); ++k) {
      keys_[layout_.partial_key(k)] =
          offsets(Poseidon::kHalfFullRounds + k, boxed(x_factor_))[0].to_bytes();
    }
  }

  void put_step(uint32_t step, const FrMatrix& matrix, const FrVector& input_offsets) {
    for (uint32_t i = 0; i < matrix.size(); ++i) {
      put_sum(layout_.row(step, i), 1, matrix[i]);
      keys_[layout_.key(step, i)] = (dot(matrix[i], input_offsets) * limb_).to_bytes();
    }
  }

  // The weights of one sum. They carry a factor B, which its reduction takes out.
  void put_sum(uint32_t first, uint32_t stride, const FrVector& weights) {
    const Fr byte_weight(256);
    std::array<uint32_t, 32> largest_sums{};
    for (uint32_t j = 0; j < weights.size(); ++j) {
      ProductMatrix& matrix = matrices_[first + (j * stride)] = {};
      Fr weight = weights[j] * limb_;
      for (uint32_t row = 0; row < 32; ++row, weight *= byte_weight) {
        const Bytes32 bytes = weight.to_bytes();
        for (uint32_t byte = 0; byte < 32; ++byte) {
          const ProductMatrix::Place at = ProductMatrix::place(row, byte);
          matrix.halves[at.half][at.lane].word[at.word] |= uint32_t{bytes[byte]} << at.shift;
          largest_sums[byte] += 255 * bytes[byte];
        }
      }
    }
    // Twelve matrices of nothing but 255 would pass the bound. Ours stay well below it.
    if (std::ranges::max(largest_sums) > kMaxColumnSum) {
      throw std::logic_error("a sum in Poseidon's tables can overflow");
    }
  }

  const PoseidonLayout layout_;
  const Poseidon& poseidon_;
  const FrMatrix& mds_;
  const CanonicalForm form_;
  const Fr limb_ = Fr(uint64_t{1} << 32);
  const Fr radix_ = limb_.pow(8);
  // The kernel takes (gain y + sum) / B for x, and (y + sum) / B for w. These factors make it so.
  const Fr x_factor_ = radix_ * Fr(256) * Fr(layout_.width()).inverse();
  const Fr w_factor_ = boxed(x_factor_) * limb_.inverse();
  std::vector<ProductMatrix> matrices_;
  std::vector<Bytes32> keys_;
};

template <uint32_t kArity>
std::span<const uint8_t> kept_tables() {
  static const std::vector<uint8_t> tables = TableMaker(kArity).make();
  return tables;
}

}  // namespace

std::span<const uint8_t> poseidon_tables(uint32_t arity) {
  if (arity == 2) return kept_tables<2>();
  if (arity == 8) return kept_tables<8>();
  if (arity == 11) return kept_tables<11>();
  throw std::invalid_argument("Poseidon has no parameters for this arity");
}

}  // namespace filprove::cuda
