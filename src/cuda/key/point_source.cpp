#include "cuda/key/point_source.h"

#include <algorithm>
#include <bit>

#include "groth16/backend.h"
#include "groth16/key_format.h"

namespace filprove::cuda {
namespace {

// Calls visit(number) for each point of the query that belongs to a field element, in order.
template <class Visit>
void for_field_points(const r1cs::Circuit& circuit, groth16::Query query, const Visit& visit) {
  if (!groth16::is_mostly_bits(circuit)) return;
  const r1cs::Bitmap* members = groth16::query_members(circuit, query);
  const std::vector<r1cs::BitmapWord>& words = circuit.is_field.words();
  for (uint32_t word = 0; word < words.size(); ++word) {
    for (uint32_t bits = words[word].bits; bits != 0; bits &= bits - 1) {
      const uint32_t variable = (32 * word) + std::countr_zero(bits);
      if (members == nullptr) {
        visit(variable);
      } else if (members->test(variable)) {
        visit(members->rank(variable));
      }
    }
  }
}

}  // namespace

uint32_t array_size(const r1cs::Circuit& circuit, Array array) {
  if (array < kFieldsL) return groth16::query_size(circuit, query_of(array));
  uint32_t count = 0;
  for_field_points(circuit, query_of(array), [&](uint32_t /*number*/) { ++count; });
  return count;
}

PointSource::PointSource(groth16::PointArray points, uint32_t point_bytes)
    : points_(std::move(points)),
      point_bytes_(point_bytes),
      extents_{{0, 0}, {points_.count, points_.count}} {}

PointSource::PointSource(const groth16::ProvingKey& key, Array array)
    : PointSource(key.queries[query_of(array)], groth16::point_bytes(query_of(array))) {
  if (array < kFieldsL) return;
  extents_.clear();
  uint32_t count = 0;
  uint32_t next = UINT32_MAX;
  for_field_points(*key.circuit, query_of(array), [&](uint32_t number) {
    if (number != next) extents_.push_back({count, number});
    next = number + 1;
    ++count;
  });
  extents_.push_back({count, points_.count});
}

const PointSource::Extent* PointSource::extent_of(uint32_t point) const {
  return &*(std::ranges::upper_bound(extents_, point, {}, &Extent::first) - 1);
}

uint32_t PointSource::number_in_query(uint32_t point) const {
  const Extent* extent = extent_of(point);
  return extent->first_in_query + (point - extent->first);
}

void PointSource::read(uint64_t offset, std::span<uint8_t> out) const {
  for (const Extent* extent = extent_of(offset / point_bytes_); !out.empty(); ++extent) {
    const size_t count = std::min(out.size(), bytes(extent[1].first) - offset);
    const uint64_t within = offset - bytes(extent->first);
    points_.file->read(points_.offset + bytes(extent->first_in_query) + within, out.first(count));
    out = out.subspan(count);
    offset += count;
  }
}

void PointSource::fail_off_curve(uint32_t point) const {
  groth16::fail_off_curve(*points_.file, points_.offset + bytes(number_in_query(point)));
}

}  // namespace filprove::cuda
