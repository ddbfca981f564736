#include <tbb/parallel_for.h>

#include <charconv>

#include "filecoin/porep/base64.h"
#include "filecoin/porep/c1.h"

namespace filprove::filecoin::porep {
namespace {

// Appends JSON. Every name that it is given is ours, so nothing needs escaping.
class Writer {
 public:
  template <class... Parts>
  void put(const Parts&... parts) {
    (append(parts), ...);
  }
  template <class Item>
  void list(size_t length, Item item) {
    text_ += '[';
    for (size_t i = 0; i < length; ++i) {
      if (i > 0) text_ += ',';
      item(i);
    }
    text_ += ']';
  }
  std::string finish() && { return std::move(text_); }

 private:
  void append(std::string_view raw) { text_ += raw; }
  void append(uint64_t number) {
    std::array<char, 20> digits{};
    text_.append(digits.data(), std::to_chars(digits.begin(), digits.end(), number).ptr);
  }
  void append(const Bytes32& bytes) {
    list(bytes.size(), [&](size_t i) { append(bytes[i]); });
  }
  void append(const Fr& element) { append(element.to_bytes()); }

  std::string text_;
};

void write_merkle_proof(Writer& out, const r1cs::TreeShape& tree, const MerkleProof& proof) {
  const std::vector<PathPart> parts = path_parts(tree);
  out.put(R"({"data":{")", kPathVariants.at(parts.size() - 1), R"(":{"root":)", proof.root,
          R"(,"leaf":)", proof.leaf);
  for (size_t p = 0; p < parts.size(); ++p) {
    out.put(",\"", part_name(p, parts.size()), R"(":{"path":)");
    out.list(parts[p].size(), [&](size_t height) {
      const r1cs::TreeShape::Level& level = parts[p][height];
      out.put(R"({"hashes":)");
      out.list(level.siblings(),
               [&](size_t i) { out.put(proof.siblings[level.first_sibling + i]); });
      out.put(R"(,"index":)", level.position(proof.index), "}");
    });
    out.put("}");
  }
  out.put("}}}");
}

void write_column(Writer& out, const r1cs::TreeShape& tree, const Column& column) {
  out.put(R"({"column":{"index":)", column.path.index, R"(,"rows":)");
  out.list(column.labels.size(), [&](size_t i) { out.put(column.labels[i]); });
  out.put(R"(,"_h":null},"inclusion_proof":)");
  write_merkle_proof(out, tree, column.path);
  out.put("}");
}

void write_label_proof(Writer& out, const Opening& opening, size_t layer) {
  out.put(R"({"parents":)");
  out.list(kLabelParents, [&](size_t i) {
    const size_t parent = i % parents_in_layer(layer);
    out.put(opening.parents[parent].labels[parent_layer(parent, layer)]);
  });
  out.put(R"(,"layer_index":)", layer + 1, R"(,"node":)", opening.data.index, "}");
}

std::string write_opening(const Opening& opening, const SectorSize& size) {
  const r1cs::TreeShape tree = size.tree_r();
  Writer out;
  out.put(R"({"comm_d_proofs":)");
  write_merkle_proof(out, size.tree_d(), opening.data);
  out.put(R"(,"comm_r_last_proof":)");
  write_merkle_proof(out, tree, opening.replica);
  out.put(R"(,"replica_column_proofs":{"c_x":)");
  write_column(out, tree, opening.column);
  out.put(R"(,"drg_parents":)");
  out.list(kDrgParents, [&](size_t i) { write_column(out, tree, opening.parents[i]); });
  out.put(R"(,"exp_parents":)");
  out.list(kParents - kDrgParents,
           [&](size_t i) { write_column(out, tree, opening.parents[kDrgParents + i]); });
  out.put(R"(},"labeling_proofs":)");
  out.list(size.layers, [&](size_t layer) { write_label_proof(out, opening, layer); });
  out.put(R"(,"encoding_proof":)");
  write_label_proof(out, opening, size.layers - 1);
  out.put("}");
  return std::move(out).finish();
}

}  // namespace

std::string write_c1(const C1& c1) {
  const Seal& seal = c1.seal;
  const SectorSize& size = seal.type.size();
  std::vector<std::string> openings(c1.openings.size());
  tbb::parallel_for(size_t{0}, openings.size(),
                    [&](size_t i) { openings[i] = write_opening(c1.openings[i], size); });

  Writer out;
  out.put(R"({"registered_proof":")", seal.type.name(), R"(","vanilla_proofs":{")",
          seal.type.first_of_size().name(), "\":");
  auto next = openings.begin();
  out.list(size.porep_partitions,
           [&](size_t) { out.list(size.porep_challenges, [&](size_t) { out.put(*next++); }); });
  out.put(R"(},"comm_r":)", seal.comm_r, R"(,"comm_d":)", seal.comm_d, R"(,"replica_id":)",
          c1.replica_id, R"(,"seed":)", seal.seed, R"(,"ticket":)", seal.ticket, "}");
  return std::move(out).finish();
}

std::string write_envelope(std::string_view inner, uint64_t sector, const SectorSize& size) {
  std::string text = concat(R"({"SectorNum":)", sector, R"(,"Phase1Out":")");
  const std::string tail = concat(R"(","SectorSize":)", size.bytes, "}");
  text.reserve(text.size() + ((inner.size() + 2) / 3 * 4) + tail.size());
  append_base64(text, inner);
  text += tail;
  return text;
}

}  // namespace filprove::filecoin::porep
