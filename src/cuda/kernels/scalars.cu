#include "cuda/kernels/scalars.h"

#include <bit>

#include "cuda/arith/field.h"
#include "cuda/kernels/block.h"
#include "cuda/kernels/bucket_sort.h"
#include "cuda/kernels/scalar_planes.h"

namespace filprove::cuda {
namespace {

struct ScaleToScalars {
  FILPROVE_HOST_DEVICE void operator()(uint32_t thread) const {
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

// A block has whole tiles, and reads them before it writes.
struct ScalarsInPlace {
  FILPROVE_HOST_DEVICE void operator()(const Block<kBlockThreads>& block) const {
    const size_t first = size_t{block.index} * kBlockThreads;
    Block<kBlockThreads>::PerThread<Scalar> value;
    block.each([&](uint32_t thread) {
      value[thread] = first + thread < out.count ? load(values + first + thread) : Scalar{};
      if (scales) value[thread] = value[thread] * plain_factor;
    });
    block.each([&](uint32_t thread) {
      if (first + thread < out.count) store(out, first + thread, value[thread].limbs);
    });
  }

  const Scalar* values;
  bool scales;
  Scalar plain_factor;
  ScalarsView out;
};

struct ReverseInPlace {
  FILPROVE_HOST_DEVICE void operator()(uint32_t i) const {
    const uint32_t mirror = reverse_bits(i, bits);
    if (mirror <= i) return;
    const Scalar own = load(values + i);
    values[i] = load(values + mirror);
    values[mirror] = own;
  }

  Scalar* values;
  unsigned bits;
};

struct GatherScalars {
  FILPROVE_HOST_DEVICE void operator()(uint32_t thread) const {
    const uint32_t variable = range.begin + thread;
    size_t place = variable;
    if (range.members != nullptr) {
      const r1cs::BitmapWord member = range.members[variable / 32];
      if (!member.test(variable)) return;
      place = member.rank(variable);
    }
    place -= range.first_point;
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
  VariableRange range;
  ScalarsView out;
  size_t each;
};

struct Patterns {
  FILPROVE_HOST_DEVICE void operator()(uint32_t thread) const {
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
      const uint32_t word =
          witnesses
              .bits[(i * witnesses.bit_words_each) + (variable / 32) - witnesses.first_bit_word];
      pattern |= (word >> (variable % 32) & 1) << i;
    }
    buckets[point] =
        pattern != 0 ? (pattern | point << witnesses.count) & ((1U << bucket_bits) - 1) : kNoBucket;
  }

  WitnessesView witnesses;
  VariableRange range;
  uint32_t bucket_bits;
  uint32_t* buckets;
};

Scalar plain_form(const Fr& factor) { return {std::bit_cast<Scalar::Integer>(factor.to_limbs())}; }

}  // namespace

void enqueue_scalars(Stream& stream, const Fr* values, const Fr& factor, unsigned reversed_bits,
                     const ScalarsView& out) {
  const ScaleToScalars kernel{as<Scalar>(values), plain_form(factor), reversed_bits, out};
  if (as<uint32_t>(values) != out.words) return launch(stream, out.count, kernel);
  if (reversed_bits > 0) {
    launch(stream, out.count, ReverseInPlace{as<Scalar>(out.words), reversed_bits});
  }
  launch_blocks<8, kBlockThreads>(stream, divide_up(out.count, kBlockThreads), 0,
                                  ScalarsInPlace{kernel.values, true, kernel.plain_factor, out});
}

void enqueue_plain_scalars(Stream& stream, const Fr* integers, const ScalarsView& out) {
  launch_blocks<8, kBlockThreads>(stream, divide_up(out.count, kBlockThreads), 0,
                                  ScalarsInPlace{as<Scalar>(integers), false, {}, out});
}

void enqueue_member_scalars(Stream& stream, const WitnessesView& witnesses,
                            const r1cs::BitmapWord* is_field, const VariableRange& range,
                            const ScalarsView& out) {
  launch(stream, range.end - range.begin,
         GatherScalars{witnesses, is_field, range, out, out.count / witnesses.count});
}

void enqueue_patterns(Stream& stream, const WitnessesView& witnesses, const VariableRange& range,
                      uint32_t bucket_bits, uint32_t* buckets) {
  launch(stream, range.end - range.begin, Patterns{witnesses, range, bucket_bits, buckets});
}

}  // namespace filprove::cuda
