#include "cuda/key/domain_tables.h"

#include <bit>

#include "cuda/arith/fixed_factor.h"
#include "cuda/kernels/factor_matrix.h"
#include "cuda/key/table_upload.h"
#include "math/parallel.h"

namespace filprove::cuda {
namespace {

constexpr uint32_t kRadix = NttRoot::kRadix;
constexpr uint32_t kRun = FixedFactorRun::kLength;

// Of factor(i).
template <class Factor>
const FactorMatrix* matrices(TableUpload& upload, size_t count, const Factor& factor) {
  return upload.make<FactorMatrix>(count, [&](std::span<FactorMatrix> table) {
    for_indices(count, 16,
                [&](size_t i) { table[i] = FactorMatrix::of(std::bit_cast<Scalar>(factor(i))); });
  });
}

const FactorMatrix* powers(TableUpload& upload, size_t count, const Fr& base,
                           const Fr& first = Fr::one()) {
  return matrices(upload, count, [&](size_t i) { return first * base.pow(i); });
}

// Of first * base^(x y), for `rows` values of y from `first_row` on.
const FixedFactorRun* factors(TableUpload& upload, size_t first_row, size_t rows, const Fr& base,
                              const Fr& first) {
  return upload.make<FixedFactorRun>(rows * kRadix / kRun, [&](std::span<FixedFactorRun> table) {
    for_indices(rows, 1, [&](size_t y) {
      const Fr step = base.pow(first_row + y);
      Fr power = first;
      for (uint32_t x = 0; x < kRadix; ++x, power *= step) {
        const uint32_t at = NttRoot::twist_index(y, x);
        table[at / kRun].set(at % kRun, FixedFactor::of(std::bit_cast<Scalar>(power)));
      }
    });
  });
}

NttRoot place_root(TableUpload& upload, unsigned log_size, bool inverse) {
  const auto of_order = [&](unsigned bits) {
    return inverse ? Fr::root_of_unity(bits).inverse() : Fr::root_of_unity(bits);
  };
  NttRoot root{log_size};
  const Fr half_step = of_order(log_size + 1);
  const unsigned low_bits = root.digit_bits(0);
  const uint32_t runs = 1U << (log_size - low_bits);
  const Fr tile_root = of_order(NttRoot::kDigitBits);
  root.tile_powers =
      matrices(upload, 128, [&](size_t i) { return tile_root.pow(i < 64 ? 8 * i : i - 64); });
  root.low_powers = powers(upload, std::min(runs, kRadix), half_step);
  if (runs > kRadix) root.high_powers = powers(upload, 2 * runs / kRadix, half_step.pow(kRadix));
  if (runs > 1) {
    const Fr base = of_order(NttRoot::kDigitBits + root.digit_bits(1));
    root.twists = factors(upload, 0, 1U << root.digit_bits(1), base, Fr::one());
  }
  root.coset =
      factors(upload, runs, 1, half_step, inverse ? Fr::one() : Fr(1U << log_size).inverse());
  return root;
}

}  // namespace

NttDomain place_domain(unsigned log_size, Step* step, Arena& arena) {
  if (log_size > NttRoot::kMaxBits) {
    fail(Fault::kUsage, "a domain of 2^", log_size,
         " points is too large for the GPU's NTT, whose ", "limit is 2^", NttRoot::kMaxBits);
  }
  TableUpload upload(step, arena);
  const Fr unit = Fr(1U << log_size).inverse() * std::bit_cast<Fr>(Fr::Limbs{1});
  return {place_root(upload, log_size, false), place_root(upload, log_size, true),
          powers(upload, log_size > 2 * NttRoot::kDigitBits ? kRadix : 1,
                 Fr::root_of_unity(log_size + 1).inverse(), unit),
          upload.make<Fr>(256, [](std::span<Fr> table) {
            for (uint32_t i = 0; i < table.size(); ++i) table[i] = i < 128 ? Fr(i) : -Fr(256 - i);
          })};
}

}  // namespace filprove::cuda
