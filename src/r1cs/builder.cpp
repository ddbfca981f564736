#include "r1cs/builder.h"

#include <tbb/parallel_for.h>

#include <algorithm>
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
  Witness witness;
  fill_into(witness, circuit, work, nullptr, describe);
  return witness;
}

void fill_into(Witness& witness, const Circuit& circuit, Work& work, const Advanced& advanced,
               const Description& describe) {
  witness = Witness(circuit);
  Builder builder;
  builder.circuit_ = &circuit;
  builder.witness_ = &witness;
  builder.work_ = &work;
  builder.advanced_ = advanced ? &advanced : nullptr;
  describe(builder);
  builder.confirm_position(circuit.aux, circuit.inputs);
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
                            const std::function<void(Builder&, size_t)>& describe,
                            size_t distinct) {
  if (!filling()) {
    const size_t copies = structure == Sections::kIdentical ? count - 1 : 0;
    for (size_t i = 0; i < count - copies; ++i) {
      const Variable first = recorder_->section([&] { describe(*this, i); }, copies);
      if (copies > 0 && distinct < count) recorder_->note_padded(first, count);
    }
    return {};
  }

  const uint32_t aux_each = (circuit_->aux - aux_) / count;
  const uint32_t inputs_each = (circuit_->inputs - input_) / count;
  const auto at_section = [&](size_t i) {
    Builder section = *this;
    section.seek(aux_ + (i * aux_each), input_ + (i * inputs_each));
    return section;
  };
  Faults faults;
  std::mutex mutex;
  std::vector<bool> done(count);
  size_t all_done = 0;  // the sections before this one are
  // Threads take the sections in order, so that the witness grows from its start.
  const auto in_order = [&](size_t begin, size_t end, const auto& fill_section) {
    std::atomic<size_t> next = begin;
    tbb::parallel_for(begin, end, [&](size_t /*turn*/) {
      work_->checkpoint();
      const size_t i = next++;
      Builder section = at_section(i);
      try {
        fill_section(section, i);
        section.confirm_position(aux_ + ((i + 1) * aux_each), input_ + ((i + 1) * inputs_each));
      } catch (const Error& error) {
        if (error.fault() != Fault::kInput) throw;
        const std::scoped_lock lock(mutex);
        faults[i] = error.what();
        return;
      }
      const std::scoped_lock lock(mutex);
      done[i] = true;
      if (i != all_done) return;
      while (all_done < count && done[all_done]) ++all_done;
      if (advanced_ != nullptr) (*advanced_)(aux_ + (all_done * aux_each));
    });
  };

  distinct = std::min(distinct, count);
  witness_->distinct_sections = distinct;
  in_order(0, distinct, describe);
  if (faults.empty()) {
    const Builder source = at_section(distinct);
    in_order(distinct, count, [&](Builder& section, size_t /*i*/) {
      section.copy_section(source, aux_each, inputs_each);
    });
  }
  seek(circuit_->aux, circuit_->inputs);
  return faults;
}

void Builder::copy_section(const Builder& source, uint32_t aux, uint32_t inputs) {
  const uint32_t first = source.aux_ - aux;
  const uint32_t first_field = circuit_->is_field.rank(first);
  const uint32_t fields = source.field_ - first_field;
  std::copy_n(witness_->fields.data() + first_field, fields, witness_->fields.data() + field_);
  field_ += fields;
  std::copy_n(witness_->inputs.data() + (source.input_ - inputs), inputs,
              witness_->inputs.data() + input_);
  input_ += inputs;

  // The source's last word may be the first of a copy that another thread is making.
  const auto word = [&](size_t i) {
    return std::atomic_ref(witness_->bits[(first / 64) + i]).load(std::memory_order_relaxed);
  };
  const unsigned shift = first % 64;
  std::vector<uint64_t> words((aux + 63) / 64);
  for (size_t i = 0; i < words.size(); ++i) {
    const bool spills = shift > 0 && (64 * (i + 1)) - shift < aux;
    words[i] = word(i) >> shift | (spills ? word(i + 1) << (64 - shift) : 0);
  }
  if (aux % 64 != 0) words.back() &= (uint64_t{1} << (aux % 64)) - 1;
  allocate_bits(words, aux);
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
