#include "groth16/proving_key.h"

#include <sodium.h>

#include "groth16/key_format.h"

namespace filprove::groth16 {
namespace {

constexpr std::array<std::string_view, 5> kQueryNames = {"H", "L", "A", "B in G1", "B in G2"};

class Blake2b512 {
 public:
  Blake2b512() {
    // Also picks the fastest implementation for this processor.
    if (sodium_init() < 0) fail(Fault::kMachine, "libsodium could not start");
    crypto_generichash_init(&state_, nullptr, 0, kBytes);
  }
  void add(std::span<const uint8_t> bytes) {
    crypto_generichash_update(&state_, bytes.data(), bytes.size());
  }
  std::string first_quarter_in_hex() {
    std::array<uint8_t, kBytes> digest{};
    crypto_generichash_final(&state_, digest.data(), kBytes);
    std::array<char, (kBytes / 2) + 1> hex{};
    return sodium_bin2hex(hex.data(), hex.size(), digest.data(), kBytes / 4);
  }

 private:
  static constexpr size_t kBytes = 64;
  crypto_generichash_state state_{};
};

template <class Group>
std::vector<Affine<Group>> read_inputs(const InputFile& file, const ArrayLayout& layout) {
  std::vector<Affine<Group>> points(layout.inputs);
  read_points(file, layout.points_offset(), std::span(points));
  return points;
}

}  // namespace

const r1cs::Bitmap* query_members(const r1cs::Circuit& circuit, Query query) {
  if (query == kH || query == kL) return nullptr;
  return query == kA ? &circuit.in_a : &circuit.in_b;
}

uint32_t points_before(const r1cs::Circuit& circuit, Query query, uint32_t variable) {
  const r1cs::Bitmap* members = query_members(circuit, query);
  return members != nullptr ? members->rank(variable) : variable;
}

uint32_t query_size(const r1cs::Circuit& circuit, Query query) {
  if (query == kH) return circuit.domain() - 1;
  return query == kL ? circuit.aux : query_members(circuit, query)->count();
}

std::array<ArrayLayout, 5> key_layout(const r1cs::Circuit& circuit) {
  const auto b_inputs = static_cast<uint32_t>(circuit.inputs_in_b.size());
  const std::array<uint32_t, 5> inputs = {0, 0, circuit.inputs, b_inputs, b_inputs};
  std::array<ArrayLayout, 5> layout;
  uint64_t offset = VerifyingKey::file_bytes(circuit.inputs);
  for (const Query query : kQueries) {
    layout[query] = {offset, inputs[query], query_size(circuit, query)};
    offset = layout[query].points_offset() +
             (point_bytes(query) * (layout[query].inputs + layout[query].aux));
  }
  return layout;
}

uint64_t key_file_bytes(const r1cs::Circuit& circuit) {
  const ArrayLayout last = key_layout(circuit)[kB2];
  return last.points_offset() + (point_bytes(kB2) * (last.inputs + last.aux));
}

template <class Group>
void PointArray::read(uint32_t first, std::span<Affine<Group>> out) const {
  read_points(*file, offset + (uint64_t{first} * Affine<Group>::kBytes), out);
}
template void PointArray::read(uint32_t, std::span<G1Affine>) const;
template void PointArray::read(uint32_t, std::span<G2Affine>) const;

ProvingKey ProvingKey::open(const std::filesystem::path& path,
                            std::shared_ptr<const r1cs::Circuit> circuit) {
  const auto file = std::make_shared<const InputFile>(path, Fault::kKey);
  ProvingKey key{.circuit = std::move(circuit), .vk = VerifyingKey::read(*file)};
  const auto expect = [&](std::string_view what, uint64_t found, uint64_t wanted) {
    if (found == wanted) return;
    fail_file(Fault::kKey, path.string(), " does not match the circuit: it has ", found,
              " points for ", what, ", and the circuit needs ", wanted);
  };
  expect("public inputs", key.vk.ic.size(), key.circuit->inputs);

  const auto layout = key_layout(*key.circuit);
  for (const Query query : kQueries) {
    const ArrayLayout& array = layout[query];
    if (array.points_offset() > file->size()) break;
    expect(kQueryNames[query], read_count(*file, array.offset), array.inputs + array.aux);
    key.queries[query] = {file, array.points_offset() + (array.inputs * point_bytes(query)),
                          array.aux};
  }
  // Like the reference, we ignore bytes after the last array.
  if (file->size() < key_file_bytes(*key.circuit)) {
    fail_file(Fault::kKey, path.string(), " is too short: it has ", file->size(),
              " bytes, and the circuit needs ", key_file_bytes(*key.circuit));
  }
  key.a_inputs = read_inputs<Group1>(*file, layout[kA]);
  key.b2_inputs = read_inputs<Group2>(*file, layout[kB2]);
  return key;
}

uint64_t ProvingKey::bytes() const {
  uint64_t total = 0;
  for (const Query query : kProvingQueries) total += point_bytes(query) * queries[query].count;
  return total;
}

std::string key_digest(std::span<const uint8_t> bytes) {
  Blake2b512 hash;
  hash.add(bytes);
  return hash.first_quarter_in_hex();
}

std::string key_digest(const InputFile& file, Work& work) {
  Blake2b512 hash;
  std::vector<uint8_t> buffer(size_t{4} << 20);
  for (uint64_t done = 0; done < file.size();) {
    work.checkpoint();
    const auto piece = std::span(buffer).first(std::min(buffer.size(), file.size() - done));
    file.read(done, piece);
    hash.add(piece);
    done += piece.size();
    work.progress("reading the key", done, file.size());
  }
  return hash.first_quarter_in_hex();
}

}  // namespace filprove::groth16
