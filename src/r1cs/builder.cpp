#include "r1cs/builder.h"

#include <tbb/parallel_for.h>

#include <atomic>
#include <mutex>
#include <stdexcept>

namespace filprove::r1cs {

Circuit record(const Description& describe) {
  Recorder recorder;
  Builder builder;
  builder.recorder_ = &recorder;
  describe(builder);
  return std::move(recorder).finish();
}

Witness fill(const Circuit& circuit, Work& work, const Description& describe) {
  Witness witness(circuit);
  Builder builder;
  builder.circuit_ = &circuit;
  builder.witness_ = &witness;
  builder.work_ = &work;
  describe(builder);
  builder.confirm_position(circuit.aux, circuit.inputs);
  return witness;
}

Num Builder::allocate(const Fr& value) {
  if (!filling()) return {recorder_->glue().allocate_field(), value};
  witness_->fields[field_++] = value;
  return {aux_++, value};
}

Builder::Fields Builder::allocate_fields(uint32_t count) {
  const Fields fields{aux_, &witness_->fields[field_]};
  aux_ += count;
  field_ += count;
  return fields;
}

Variable Builder::allocate_bits(std::span<const uint64_t> words, uint32_t count) {
  if (!filling()) {
    const Variable first = recorder_->glue().next();
    for (uint32_t i = 0; i < count; ++i) recorder_->glue().allocate_bit();
    return first;
  }
  const Variable first = aux_;
  aux_ += count;
  uint64_t* out = &witness_->bits[first / 64];
  const unsigned shift = first % 64;
  const size_t touched = (shift + count + 63) / 64;
  uint64_t carried = 0;
  for (size_t i = 0; i < touched; ++i) {
    const uint64_t word = i < words.size() ? words[i] : 0;
    const uint64_t shifted = word << shift | carried;
    carried = word >> 1 >> (63 - shift);
    if (i == 0 || i + 1 == touched) {  // another section's thread may share these two words
      std::atomic_ref(out[i]).fetch_or(shifted, std::memory_order_relaxed);
    } else {
      out[i] = shifted;
    }
  }
  return first;
}

Variable Builder::allocate_input(const Fr& value) {
  if (!filling()) return recorder_->new_input();
  witness_->inputs[input_] = value;
  return kInputFlag | input_++;
}

Faults Builder::finish_with(size_t count, Sections structure,
                            const std::function<void(Builder&, size_t)>& describe) {
  if (!filling()) {
    const size_t copies = structure == Sections::kIdentical ? count - 1 : 0;
    for (size_t i = 0; i < count - copies; ++i) {
      recorder_->section([&] { describe(*this, i); }, copies);
    }
    return {};
  }

  const uint32_t aux_each = (circuit_->aux - aux_) / count;
  const uint32_t inputs_each = (circuit_->inputs - input_) / count;
  Faults faults;
  std::mutex faults_mutex;
  tbb::parallel_for(size_t{0}, count, [&](size_t i) {
    work_->checkpoint();
    Builder section = *this;
    section.seek(aux_ + (i * aux_each), input_ + (i * inputs_each));
    try {
      describe(section, i);
      section.confirm_position(aux_ + ((i + 1) * aux_each), input_ + ((i + 1) * inputs_each));
    } catch (const Error& error) {
      if (error.fault() != Fault::kInput) throw;
      const std::scoped_lock lock(faults_mutex);
      faults[i] = error.what();
    }
  });
  seek(circuit_->aux, circuit_->inputs);
  return faults;
}

void Builder::seek(uint32_t aux, uint32_t input) {
  aux_ = aux;
  field_ = circuit_->is_field.rank(aux);
  input_ = input;
}

void Builder::confirm_position(uint32_t aux, uint32_t input) const {
  if (aux_ != aux || input_ != input || field_ != circuit_->is_field.rank(aux)) {
    throw std::logic_error("a witness does not have the shape of its circuit");
  }
}

}  // namespace filprove::r1cs
