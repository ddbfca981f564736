#include "groth16/suffix_sums.h"

#include <oneapi/tbb/task_arena.h>

#include "groth16/derivation/derive.h"
#include "groth16/derived_file.h"
#include "groth16/key_format.h"

namespace filprove::groth16 {
namespace {

constexpr uint32_t kStops = 32;

// A set of sums starts at every multiple of `stride` sections but the first.
struct Layout {
  explicit Layout(const r1cs::Circuit& of)
      : circuit(of),
        sections(of.padded),
        stride((sections.count + kStops - 1) / kStops),
        sets((sections.count - 1) / stride) {}

  [[nodiscard]] uint32_t first_point(Query query, uint32_t section) const {
    return points_before(circuit, query, sections.start(section));
  }
  [[nodiscard]] uint32_t points(Query query) const {
    return first_point(query, 1) - first_point(query, 0);
  }
  // Of the queries before this one, in a set.
  [[nodiscard]] uint64_t bytes_before(uint32_t end) const {
    uint64_t bytes = 0;
    for (const Query query : {kL, kA, kB2})
      bytes += query < end ? point_bytes(query) * points(query) : 0;
    return bytes;
  }
  [[nodiscard]] uint64_t set_bytes() const { return bytes_before(kQueries.size()); }
  [[nodiscard]] uint64_t offset(Query query, uint32_t section) const {
    return kDerivedHeaderBytes + (((section / stride) - 1) * set_bytes()) + bytes_before(query);
  }

  const r1cs::Circuit& circuit;
  r1cs::PaddedSections sections;
  uint32_t stride;
  uint32_t sets;
};

// The sums of one query, as they grow from the last section backwards.
template <class Group>
class RunningSums {
 public:
  RunningSums(const ProvingKey& plain, const Layout& layout, Query query)
      : array_(plain.queries[query]),
        layout_(layout),
        query_(query),
        points_(layout.points(query)),
        sums_(points_.size()) {}

  void add(uint32_t section, const OutputFile& file) {
    array_.read<Group>(layout_.first_point(query_, section), points_);
    for_indices(sums_.size(), 512, [&](size_t i) { sums_[i] += points_[i]; });
    if (section % layout_.stride != 0) return;
    constexpr size_t kBytes = Affine<Group>::kBytes;
    to_affine<Group>(sums_, points_);
    std::vector<uint8_t> bytes(kBytes * points_.size());
    for_indices(points_.size(), 512, [&](size_t i) {
      points_[i].encode(std::span(bytes).subspan(i * kBytes).template first<kBytes>());
    });
    write_bytes(file, layout_.offset(query_, section), bytes);
  }

 private:
  const PointArray& array_;
  const Layout& layout_;
  Query query_;
  std::vector<Affine<Group>> points_;
  std::vector<Point<Group>> sums_;
};

template <class Group>
Point<Group> sum_over(const ProvingKey& key, const r1cs::Witness& witness, Query query,
                      uint32_t section) {
  const Layout layout(*key.circuit);
  const r1cs::Bitmap* members = query_members(layout.circuit, query);
  std::vector<Fr> values;
  for (uint32_t aux = layout.sections.start(section); aux < layout.sections.start(section + 1);
       ++aux) {
    if (members == nullptr || members->test(aux))
      values.push_back(witness.value(layout.circuit, aux));
  }
  std::vector<Affine<Group>> points(values.size());
  read_points(*key.derived_file, layout.offset(query, section), std::span(points));
  return weighted_sum<Group>(points, values);
}

}  // namespace

uint64_t suffix_sums_bytes(const r1cs::Circuit& circuit) {
  const Layout layout(circuit);
  return layout.sets * layout.set_bytes();
}

void write_suffix_sums(const ProvingKey& plain, const std::filesystem::path& path, Work& work) {
  const Layout layout(*plain.circuit);
  OutputFile file(path, OutputFile::IfExists::kReplace);
  file.resize(derived_file_bytes(*plain.circuit, kSuffixSumsVersion));
  RunningSums<Group1> l(plain, layout, kL);
  RunningSums<Group1> a(plain, layout, kA);
  RunningSums<Group2> b(plain, layout, kB2);
  // It gives way to any other work of the process.
  tbb::task_arena arena(tbb::task_arena::automatic, 1, tbb::task_arena::priority::low);
  arena.execute([&] {
    const uint32_t count = layout.sections.count;
    for (uint32_t section = count; section-- > layout.stride;) {
      work.checkpoint();
      l.add(section, file);
      a.add(section, file);
      b.add(section, file);
      work.progress(kDerivingTask, count - section, count - layout.stride);
    }
    seal_derived_file(file, plain.vk, kSuffixSumsVersion, work);
  });
}

uint32_t suffix_start(const ProvingKey& key, uint32_t distinct_sections) {
  if (!key.has_suffix_sums()) return key.circuit->aux;
  const Layout layout(*key.circuit);
  // The last distinct section has the values of its repeats.
  const uint32_t last = std::clamp(distinct_sections, 2U, layout.sections.count) - 1;
  const uint32_t set = (last + layout.stride - 1) / layout.stride;
  const bool is_any_repeated = distinct_sections < layout.sections.count && set <= layout.sets;
  return is_any_repeated ? layout.sections.start(set * layout.stride) : key.circuit->aux;
}

WitnessSums sum_suffix(const ProvingKey& key, const r1cs::Witness& witness, uint32_t start) {
  const r1cs::PaddedSections& sections = key.circuit->padded;
  const uint32_t section = (start - sections.first_aux) / sections.aux_each;
  return {sum_over<Group1>(key, witness, kL, section), sum_over<Group1>(key, witness, kA, section),
          sum_over<Group2>(key, witness, kB2, section)};
}

}  // namespace filprove::groth16
