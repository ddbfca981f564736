#include "cuda/kernels/scalars.h"

#include <bit>

#include "cuda/arith/field.h"
#include "cuda/kernels/buckets.h"
#include "cuda/kernels/launch.h"

namespace filprove::cuda {
namespace {

FILPROVE_SHARED void store(const ScalarsView& out, size_t i, const Scalar::Integer& integer) {
  const Scalar::Integer nearest = nearest_to_zero(integer);
  FILPROVE_UNROLL
  for (int word = 0; word < Scalar::kLimbs; ++word)
    out.words[(word * out.count) + i] = nearest[word];
}

struct ScaleToScalars {
  FILPROVE_SHARED void operator()(uint32_t thread) const {
    uint32_t i = thread;
    if (reversed_bits >= 8) {
      // Move three bits of the thread to the top: a block then reads eight values in a row, and
      // writes sixteen.
      i = (thread & 15) | (thread >> 7 << 4) | (thread >> 4 & 7) << (reversed_bits - 3);
    }
    const Scalar value = load(values + (reversed_bits > 0 ? reverse_bits(i, reversed_bits) : i));
    // A Montgomery form times a plain integer is a plain integer.
    store(out, i, (value * plain_factor).limbs);
  }

  const Scalar* values;
  Scalar plain_factor;
  unsigned reversed_bits;
  ScalarsView out;
};

struct PlainScalars {
  FILPROVE_SHARED void operator()(uint32_t i) const {
    const uint32_t place = places != nullptr ? places[i] : i;
    if (places != nullptr) {
      if (places[i + 1] == place) return;
      out.points[place] = i;
    }
    store(out, place, load(integers + i).limbs);
  }

  const Scalar* integers;
  const uint32_t* places;
  ScalarsView out;
};

struct GatherScalars {
  FILPROVE_SHARED void operator()(uint32_t variable) const {
    size_t place = variable;
    if (members != nullptr) {
      const r1cs::BitmapWord member = members[variable / 32];
      if (!member.test(variable)) return;
      place = member.rank(variable);
    }
    const r1cs::BitmapWord field = is_field[variable / 32];
    FILPROVE_ROLLED
    for (uint32_t i = 0; i < witnesses.count; ++i, place += each) {
      Scalar::Integer value{};
      if (field.test(variable)) {
        const Fr* stored = witnesses.fields + (i * witnesses.fields_each) + field.rank(variable);
        value = load(as<Scalar>(stored)).integer();
      } else {
        value[0] =
            witnesses.bits[(i * witnesses.bit_words_each) + (variable / 32)] >> (variable % 32) & 1;
      }
      store(out, place, value);
    }
  }

  WitnessesView witnesses;
  const r1cs::BitmapWord* is_field;
  const r1cs::BitmapWord* members;
  ScalarsView out;
  size_t each;
};

struct DigitEntries {
  FILPROVE_SHARED void operator()(uint32_t point) const {
    const uint32_t base = scalars.points != nullptr
                              ? scalars.points[range.first_point + point] - range.first_point
                              : point;
    FILPROVE_ROLLED
    for (uint32_t group = 0; group < range.groups; ++group) {
      const uint32_t set = (range.first_group + group) / windows.count;
      const uint32_t window = (range.first_group + group) % windows.count;
      const uint32_t* words = scalars.words + (set * each) + range.first_point + point;
      const int32_t digit = windows.digit_of_words(
          window, [&](uint32_t word) { return words[word * scalars.count]; });
      const uint32_t entry = (group * range.points) + point;
      keys[entry] = digit == 0 ? range.groups << bucket_bits
                               : (group << bucket_bits) + (digit < 0 ? -digit : digit) - 1;
      references[entry] = digit < 0 ? base | kNegated : base;
    }
  }

  ScalarsView scalars;
  size_t each;
  Windows windows;
  uint32_t bucket_bits;
  PassRange range;
  uint32_t* keys;
  uint32_t* references;
};

struct PatternEntries {
  FILPROVE_SHARED void operator()(uint32_t thread) const {
    const uint32_t variable = range.begin + thread;
    uint32_t point = variable;
    if (range.members != nullptr) {
      const r1cs::BitmapWord member = range.members[variable / 32];
      if (!member.test(variable)) return;
      point = member.rank(variable);
    }
    point -= range.first_point;
    uint32_t pattern = 0;
    for (uint32_t i = 0; i < witnesses.count; ++i) {
      const uint32_t word = witnesses.bits[(i * witnesses.bit_words_each) + (variable / 32)];
      pattern |= (word >> (variable % 32) & 1) << i;
    }
    keys[point] = pattern != 0 ? pattern : 1U << witnesses.count;
    references[point] = point;
    if (const r1cs::BitmapWord field = range.field_members[variable / 32]; field.test(variable)) {
      for (uint32_t i = 0; i < quads; ++i) {
        field_points[(size_t{field.rank(variable)} * quads) + i] =
            points[(size_t{point} * quads) + i];
      }
    }
  }

  WitnessesView witnesses;
  VariableRange range;
  uint32_t quads;  // in a point
  const Quad* points;
  Quad* field_points;
  uint32_t* keys;
  uint32_t* references;
};

}  // namespace

void enqueue_scalars(Stream& stream, const Fr* values, const Fr& factor, unsigned reversed_bits,
                     const ScalarsView& out) {
  const Scalar plain{std::bit_cast<Scalar::Integer>(factor.to_limbs())};
  launch(stream, out.count, ScaleToScalars{as<Scalar>(values), plain, reversed_bits, out});
}

void enqueue_plain_scalars(Stream& stream, const Fr* integers, uint32_t count,
                           const uint32_t* places, const ScalarsView& out) {
  launch(stream, count, PlainScalars{as<Scalar>(integers), places, out});
}

void enqueue_member_scalars(Stream& stream, const WitnessesView& witnesses,
                            const r1cs::BitmapWord* is_field, const r1cs::BitmapWord* members,
                            uint32_t variables, const ScalarsView& out) {
  launch(stream, variables,
         GatherScalars{witnesses, is_field, members, out, out.count / witnesses.count});
}

void enqueue_digit_entries(Stream& stream, const MsmPlan& plan, const MsmBuffers& buffers,
                           const ScalarsView& scalars, const PassRange& range) {
  launch(stream, range.points,
         DigitEntries{scalars, scalars.count / (plan.groups / plan.windows.count), plan.windows,
                      plan.bucket_bits, range, buffers.keys.current, buffers.references.current});
}

void enqueue_pattern_entries(Stream& stream, const MsmPlan& plan, const MsmBuffers& buffers,
                             const WitnessesView& witnesses, const VariableRange& range,
                             const std::byte* points, std::byte* field_points) {
  const uint32_t quads = plan.point_bytes / sizeof(Quad);
  launch(stream, range.end - range.begin,
         PatternEntries{witnesses, range, quads, as<Quad>(points), as<Quad>(field_points),
                        buffers.keys.current, buffers.references.current});
}

}  // namespace filprove::cuda
