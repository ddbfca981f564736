#include "cpu/key_points.h"

#include "groth16/bit_checks.h"
#include "math/digits.h"
#include "math/fixed_base.h"

namespace filprove::cpu {
namespace {

constexpr size_t kPiece = 1024;

// Writes point(i) for each i below `count`, as key files hold them.
template <class Group, class Source>
std::span<const uint8_t> encode_points(size_t count, std::vector<uint8_t>& bytes,
                                       const Source& point) {
  constexpr size_t kBytes = Affine<Group>::kBytes;
  bytes.resize(count * kBytes);
  for_pieces(count, kPiece, [&](size_t begin, size_t end) {
    std::vector<Point<Group>> points(end - begin);
    std::vector<Affine<Group>> affine(points.size());
    for (size_t i = begin; i < end; ++i) points[i - begin] = point(i);
    to_affine<Group>(points, affine);
    for (size_t i = begin; i < end; ++i) {
      affine[i - begin].encode(std::span(bytes).subspan(i * kBytes).template first<kBytes>());
    }
  });
  return bytes;
}

template <class Group>
class TableMultiplier : public groth16::Multiplier {
 public:
  explicit TableMultiplier(const Point<Group>& base) : table_(base) {}

  std::span<const uint8_t> multiply(std::span<const Fr> scalars) override {
    table_.fit(scalars.size());
    turn_ = 1 - turn_;
    return encode_points<Group>(scalars.size(), results_[turn_],
                                [&](size_t i) { return table_.times(scalars[i]); });
  }

 private:
  FixedBase<Group> table_;
  std::array<std::vector<uint8_t>, 2> results_;
  int turn_ = 0;
};

void write(groth16::PointSink& sink, uint64_t first, std::span<const G1> points) {
  std::vector<uint8_t> bytes;
  sink.write(first,
             encode_points<Group1>(points.size(), bytes, [&](size_t i) { return points[i]; }));
}

std::vector<G1Affine> read_all(const groth16::PointArray& array) {
  std::vector<G1Affine> points(array.count);
  array.read<Group1>(0, points);
  return points;
}

}  // namespace

template <class Group>
std::unique_ptr<groth16::Multiplier> make_multiplier(const Point<Group>& base) {
  return std::make_unique<TableMultiplier<Group>>(base);
}
template std::unique_ptr<groth16::Multiplier> make_multiplier(const G1&);
template std::unique_ptr<groth16::Multiplier> make_multiplier(const G2&);

void derive(const groth16::ProvingKey& plain, groth16::PointSink& sink, Work& work) {
  constexpr std::string_view kTask = "deriving the key";
  const r1cs::Circuit& circuit = *plain.circuit;
  const unsigned log_n = circuit.log_domain();
  const Ntt ntt(Fr::root_of_unity(log_n).inverse(), log_n);
  const std::vector<G1Affine> h = read_all(plain.queries[groth16::kH]);
  const Fr scale = Fr(circuit.domain()).square().inverse();
  const auto transformed = [&](const auto& weight) {
    work.checkpoint();
    std::vector<G1> points(circuit.domain());
    for_indices(h.size(), 16,
                [&](size_t j) { points[reverse_bits(j, log_n)] = G1(h[j]) * (weight(j) * scale); });
    ntt.from_reversed<G1>(points);
    return points;
  };

  std::vector<G1> l;
  for (const G1Affine& point : read_all(plain.queries[groth16::kL])) l.emplace_back(point);
  l.resize(circuit.aux + circuit.inputs);

  work.progress(kTask, 0, 4);
  std::vector<G1> by_row = transformed([](size_t) { return Fr::one(); });
  write(sink, 0, by_row);
  work.progress(kTask, 1, 4);
  groth16::fold_bit_checks<G1>(circuit, by_row, l.data(), &l[circuit.aux]);
  work.progress(kTask, 3, 4);
  by_row = transformed([](size_t j) { return -Fr(j); });
  groth16::add_transposed(circuit, r1cs::kC, by_row.data(), l.data(), &l[circuit.aux]);
  write(sink, circuit.domain(), l);
  work.progress(kTask, 4, 4);
}

}  // namespace filprove::cpu
