#include "r1cs/digest.h"

#include <tbb/parallel_pipeline.h>

#include <algorithm>
#include <cstring>

#include "math/sha256.h"

namespace filprove::r1cs {
namespace {

constexpr uint32_t kRowsPerPiece = 4096;
constexpr size_t kPiecesInFlight = 8;

using Coefficients = std::vector<Bytes32>;

void append_rows(const Circuit& circuit, const Instance& instance, const Coefficients& coefficients,
                 std::vector<uint8_t>& bytes) {
  const Template& shape = circuit.shape_of(instance);
  size_t end = bytes.size();
  size_t size = end + (sizeof(uint32_t) * kSides.size() * shape.rows());
  for (const Matrix& matrix : shape.matrices) {
    size += (sizeof(Variable) + sizeof(Bytes32)) * matrix.terms.size();
  }
  bytes.resize(size);
  const auto put = [&](const auto& value) {
    std::memcpy(&bytes[end], &value, sizeof(value));
    end += sizeof(value);
  };

  std::vector<Term> terms;
  for (uint32_t row = 0; row < shape.rows(); ++row) {
    for (const Matrix& matrix : shape.matrices) {
      terms.clear();
      for (const Term& term : matrix.row(row)) {
        terms.push_back({circuit.variable(instance, term.local), term.coefficient});
      }
      if (!std::ranges::is_sorted(terms, {}, &Term::local)) {
        std::ranges::sort(terms, {}, &Term::local);
      }
      put(static_cast<uint32_t>(terms.size()));
      for (const Term& term : terms) {
        put(term.local);
        put(coefficients[term.coefficient]);
      }
    }
  }
}

}  // namespace

std::string circuit_digest(const Circuit& circuit, Work& work) {
  std::vector<Coefficients> coefficients;
  for (const auto& shape : circuit.templates) {
    Coefficients& bytes = coefficients.emplace_back();
    for (const Fr& coefficient : shape->coefficients) bytes.push_back(coefficient.to_bytes());
  }

  using Piece = std::span<const Instance>;
  auto next = circuit.instances.begin();
  const auto cut = [&](tbb::flow_control& control) {
    const auto begin = next;
    if (begin == circuit.instances.end()) {
      control.stop();
      return Piece();
    }
    work.checkpoint();
    work.progress("digest", begin->first_row, circuit.rows);
    next = std::find_if(begin, circuit.instances.end(), [&](const Instance& instance) {
      return instance.first_row - begin->first_row >= kRowsPerPiece;
    });
    return Piece(begin, next);
  };
  const auto write = [&](Piece piece) {
    std::vector<uint8_t> bytes;
    for (const Instance& instance : piece) {
      append_rows(circuit, instance, coefficients[instance.shape], bytes);
    }
    return bytes;
  };
  Sha256 hash;
  const auto absorb = [&](const std::vector<uint8_t>& bytes) { hash.add(bytes); };

  using Mode = tbb::filter_mode;
  tbb::parallel_pipeline(
      kPiecesInFlight,
      tbb::make_filter<void, Piece>(Mode::serial_in_order, cut) &
          tbb::make_filter<Piece, std::vector<uint8_t>>(Mode::parallel, write) &
          tbb::make_filter<std::vector<uint8_t>, void>(Mode::serial_in_order, absorb));
  work.progress("digest", circuit.rows, circuit.rows);

  for (const uint64_t count : {circuit.rows, circuit.inputs, circuit.aux}) {
    hash.add_little_endian(count);
  }
  return hash.finish_as_hex();
}

}  // namespace filprove::r1cs
