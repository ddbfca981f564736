#include "groth16/dev_key.h"

#include <future>
#include <optional>

#include "base/pages.h"
#include "groth16/derived_file.h"
#include "groth16/key_format.h"
#include "groth16/row_offsets.h"
#include "groth16/suffix_sums.h"
#include "groth16/transpose.h"
#include "math/digits.h"
#include "math/ntt.h"

namespace filprove::groth16 {
namespace {

constexpr size_t kPiece = 4096;

// A field element for each variable.
struct ByVariable {
  explicit ByVariable(const r1cs::Circuit& circuit) : aux(circuit.aux), inputs(circuit.inputs) {}

  Pages<Fr> aux;
  std::vector<Fr> inputs;
};

// Turns scalars into points in a file, writing one batch while the next is multiplied.
class PointWriter {
 public:
  PointWriter(uint64_t total_bytes, Work& work) : total_bytes_(total_bytes), work_(work) {}

  // fill(first, out) gives the scalars from index `first` on. It is called from several threads.
  template <class Fill>
  void write(const OutputFile& file, uint64_t offset, size_t count, Multiplier& multiplier,
             const Fill& fill) {
    std::future<void> written;
    for (size_t first = 0; first < count; first += Multiplier::kMaxScalars) {
      work_.checkpoint();
      const std::span batch(scalars_.data(), std::min(scalars_.size(), count - first));
      for_pieces(batch.size(), kPiece, [&](size_t begin, size_t end) {
        fill(first + begin, batch.subspan(begin, end - begin));
      });
      const std::span<const uint8_t> points = multiplier.multiply(batch);
      if (written.valid()) written.get();
      written = std::async(std::launch::async, write_bytes, std::cref(file), offset, points);
      offset += points.size();
      work_.progress("making the key", done_bytes_ += points.size(), total_bytes_);
    }
    if (written.valid()) written.get();
  }

  void write(const OutputFile& file, uint64_t offset, Multiplier& multiplier,
             std::span<const Fr> scalars) {
    write(file, offset, scalars.size(), multiplier, [&](size_t first, std::span<Fr> out) {
      std::ranges::copy(scalars.subspan(first, out.size()), out.begin());
    });
  }

 private:
  Pages<Fr> scalars_{Multiplier::kMaxScalars};
  uint64_t done_bytes_ = 0;
  uint64_t total_bytes_;
  Work& work_;
};

// With x_i = tau / w^i, every scalar that belongs to row i is a short expression in 1 / (x_i - 1).
class Generator {
 public:
  Generator(const r1cs::Circuit& circuit, const Trapdoor& secret, Backend& backend,
            PointWriter& writer)
      : circuit_(circuit),
        secret_(secret),
        writer_(writer),
        g1_(G1::generator() * secret.g1),
        g2_(G2::generator() * secret.g2),
        in_g1_(backend.multiplier(g1_)),
        in_g2_(backend.multiplier(g2_)),
        n_(circuit.domain()),
        omega_(Fr::root_of_unity(circuit.log_domain())),
        vanishing_(secret.tau.pow(circuit.domain()) - Fr::one()),
        by_row_(circuit.domain()),
        l_(circuit) {}

  VerifyingKey write_params(const OutputFile& file) {
    const auto layout = key_layout(circuit_);
    for (const ArrayLayout& array : layout) {
      file.write(array.offset, encode_count(array.inputs + array.aux));
    }
    const Fr over_delta = secret_.delta.inverse();
    writer_.write(file, layout[kH].points_offset(), layout[kH].aux, *in_g1_,
                  [&](size_t first, std::span<Fr> out) {
                    Fr value = secret_.tau.pow(first) * vanishing_ * over_delta;
                    for (Fr& scalar : out) scalar = std::exchange(value, value * secret_.tau);
                  });

    fill_lagrange();
    add_transposed(circuit_, r1cs::kC, by_row_.data(), l_.aux.data(), l_.inputs.data());
    ByVariable column(circuit_);
    add_transposed(circuit_, r1cs::kA, by_row_.data(), column.aux.data(), column.inputs.data());
    write_members(file, layout[kA], kA, column.inputs, column.aux);
    move_into_l(column, secret_.beta);

    add_transposed(circuit_, r1cs::kB, by_row_.data(), column.aux.data(), column.inputs.data());
    std::vector<Fr> b_inputs;
    b_inputs.reserve(circuit_.inputs_in_b.size());
    for (const uint32_t input : circuit_.inputs_in_b) b_inputs.push_back(column.inputs[input]);
    write_members(file, layout[kB1], kB1, b_inputs, column.aux);
    write_members(file, layout[kB2], kB2, b_inputs, column.aux);
    move_into_l(column, secret_.alpha);

    for_indices(circuit_.aux, kPiece, [&](size_t i) { l_.aux[i] *= over_delta; });
    writer_.write(file, layout[kL].points_offset(), *in_g1_, l_.aux);
    return write_verifying_key(file);
  }

  // After write_params. The sums are those that derive_key takes over points:
  //   H'_i = sum_j w^(-ij) H_j / n^2 and Q_i = sum_j j w^(-ij) H_j / n^2, for j below n - 1.
  void write_derived(const OutputFile& file) {
    const Fr from_lagrange = n_ * vanishing_.inverse();
    const Fr scale = vanishing_ * (secret_.delta * n_ * n_).inverse();
    const Fr top_power = secret_.tau.pow(circuit_.domain() - 1);
    const Fr top_degree = n_ - Fr::one();
    uint64_t offset = kDerivedHeaderBytes;
    Pages<Fr> h(circuit_.domain());
    writer_.write(file, offset, circuit_.domain(), *in_g1_, [&](size_t first, std::span<Fr> out) {
      Fr top = top_power * omega_.pow(first);  // x^(n - 1)
      for (size_t i = 0; i < out.size(); ++i, top *= omega_) {
        const Fr reciprocal = by_row_[first + i] * from_lagrange;
        const Fr series = (top - Fr::one()) * reciprocal;
        const Fr weighted = ((top_degree * top - series) * reciprocal) - series;
        out[i] = h[first + i] = series * scale;
        by_row_[first + i] = -(weighted * scale);
      }
    });
    offset += G1Affine::kBytes * circuit_.domain();

    std::vector<Fr> inputs(circuit_.inputs);
    add_transposed(circuit_, r1cs::kC, by_row_.data(), l_.aux.data(), inputs.data());
    const uint32_t version = newest_derived_version(circuit_);
    const RowOffsets offsets(circuit_, version);
    fold_offsets(offsets, r1cs::kA, h, inputs);
    if (version > 1) fold_offsets(offsets, r1cs::kB, h, inputs);
    writer_.write(file, offset, *in_g1_, l_.aux);
    writer_.write(file, offset + (G1Affine::kBytes * circuit_.aux), *in_g1_, inputs);
  }

 private:
  // Adds to L what stands for the sum of h[i] a0_i b'_i, or with kB of h[i] b0_i a'_i.
  void fold_offsets(const RowOffsets& offsets, r1cs::Side side, std::span<const Fr> h,
                    std::vector<Fr>& inputs) {
    for_pieces(h.size(), kPiece, [&](size_t begin, size_t end) {
      std::vector<RowOffset> rows(end - begin);
      offsets.copy(begin, rows);
      for (size_t i = begin; i < end; ++i) by_row_[i] = h[i] * rows[i - begin].element(side);
    });
    // The map from values to slopes, transposed.
    const unsigned log_size = circuit_.log_domain();
    const Fr over_n = n_.inverse();
    Ntt(omega_, log_size).to_reversed<Fr>(by_row_);
    for_indices(h.size(), kPiece,
                [&](size_t j) { by_row_[j] *= Fr(reverse_bits(j, log_size)) * over_n; });
    Ntt(omega_.inverse(), log_size).from_reversed<Fr>(by_row_);
    add_transposed(circuit_, side == r1cs::kA ? r1cs::kB : r1cs::kA, by_row_.data(), l_.aux.data(),
                   inputs.data());
  }

  // The Lagrange polynomials at tau: (tau^n - 1) / (n (x_i - 1)).
  void fill_lagrange() {
    const Fr step = omega_.inverse();
    const Fr scale = n_ * vanishing_.inverse();
    for_pieces(by_row_.size(), kPiece, [&](size_t begin, size_t end) {
      Fr scaled_x = scale * secret_.tau * step.pow(begin);
      for (size_t i = begin; i < end; ++i, scaled_x *= step) by_row_[i] = scaled_x - scale;
      invert_all({&by_row_[begin], end - begin});
    });
  }

  void move_into_l(ByVariable& column, const Fr& factor) {
    const auto move = [&](Fr& from, Fr& to) { to += std::exchange(from, Fr()) * factor; };
    for_indices(circuit_.aux, kPiece, [&](size_t i) { move(column.aux[i], l_.aux[i]); });
    for (uint32_t i = 0; i < circuit_.inputs; ++i) move(column.inputs[i], l_.inputs[i]);
  }

  void write_members(const OutputFile& file, const ArrayLayout& array, Query query,
                     std::span<const Fr> inputs, const Pages<Fr>& aux) {
    Multiplier& multiplier = query == kB2 ? *in_g2_ : *in_g1_;
    const r1cs::Bitmap& members = *query_members(circuit_, query);
    writer_.write(file, array.points_offset(), multiplier, inputs);
    writer_.write(file, array.points_offset() + (point_bytes(query) * array.inputs), array.aux,
                  multiplier, [&](size_t first, std::span<Fr> out) {
                    uint32_t variable = members.select(first);
                    for (Fr& scalar : out) {
                      while (!members.test(variable)) ++variable;
                      scalar = aux[variable++];
                    }
                  });
  }

  VerifyingKey write_verifying_key(const OutputFile& file) {
    const VerifyingKey head{
        (g1_ * secret_.alpha).to_affine(),     (g1_ * secret_.beta).to_affine(),
        (g2_ * secret_.beta).to_affine(),      (g2_ * secret_.gamma).to_affine(),
        (g1_ * secret_.delta).to_affine(),     (g2_ * secret_.delta).to_affine(),
        std::vector<G1Affine>(circuit_.inputs)};
    file.write(0, head.encode());
    const Fr over_gamma = secret_.gamma.inverse();
    for (Fr& scalar : l_.inputs) scalar *= over_gamma;
    writer_.write(file, VerifyingKey::file_bytes(0), *in_g1_, l_.inputs);
    return VerifyingKey::read(file.temporary_path());
  }

  const r1cs::Circuit& circuit_;
  const Trapdoor& secret_;
  PointWriter& writer_;
  G1 g1_;
  G2 g2_;
  std::unique_ptr<Multiplier> in_g1_;
  std::unique_ptr<Multiplier> in_g2_;
  Fr n_;
  Fr omega_;
  Fr vanishing_;  // tau^n - 1
  Pages<Fr> by_row_;
  ByVariable l_;
};

}  // namespace

Trapdoor Trapdoor::random() {
  return {Fr::random(), Fr::random(), Fr::random(), Fr::random(),
          Fr::random(), Fr::random(), Fr::random()};
}

void generate_key(const r1cs::Circuit& circuit, const Trapdoor& trapdoor, const KeyPaths& paths,
                  Backend& backend, Work& work) {
  OutputFile params(paths.params, OutputFile::IfExists::kFail);
  OutputFile vk_file(paths.vk, OutputFile::IfExists::kFail);
  params.resize(key_file_bytes(circuit));
  uint64_t point_total =
      key_file_bytes(circuit) - VerifyingKey::file_bytes(0) - (kQueries.size() * sizeof(uint32_t));
  std::optional<OutputFile> derived;
  if (!paths.derived.empty() && !takes_suffix_sums(circuit)) {
    derived.emplace(paths.derived, OutputFile::IfExists::kFail);
    derived->resize(derived_file_bytes(circuit));
    point_total += derived_file_bytes(circuit) - kDerivedHeaderBytes;
  }

  PointWriter writer(point_total, work);
  Generator generator(circuit, trapdoor, backend, writer);
  const VerifyingKey vk = generator.write_params(params);
  vk_file.write(0, vk.encode());
  if (derived) {
    generator.write_derived(*derived);
    seal_derived_file(*derived, vk, newest_derived_version(circuit), work);
  }
  if (!paths.derived.empty() && !derived) {
    const std::shared_ptr<const r1cs::Circuit> unowned(std::shared_ptr<void>(), &circuit);
    write_suffix_sums(ProvingKey::open(params.temporary_path(), unowned), paths.derived, work);
  }
  // A running daemon takes the .params file as the sign that the key is there.
  vk_file.commit();
  params.commit();
}

}  // namespace filprove::groth16
