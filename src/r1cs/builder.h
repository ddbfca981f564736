// The interface for writing circuits. The same code either records the circuit's
// structure, on blank values, or fills a witness, without building any row.
#pragma once

#include <functional>
#include <map>
#include <span>
#include <string>
#include <string_view>

#include "base/error.h"
#include "base/work.h"
#include "r1cs/recorder.h"
#include "r1cs/witness.h"

namespace filprove::r1cs {

// Variables with their values. While a circuit is recorded, the values mean nothing, unless
// Builder::has_usual_values().
struct Num {
  Variable variable = 0;
  Fr value;
};

struct Bit {
  Variable variable = 0;
  bool value = false;
};

// How the sections of a circuit differ in structure.
enum class Sections : uint8_t {
  kIdentical,  // not at all, so that only the first needs recording
  kSameSize,   // in the earlier variables that they use
};

// For each faulty section, by its number: why it has no witness.
using Faults = std::map<size_t, std::string>;

class Builder;
using Description = std::function<void(Builder&)>;

Circuit record(const Description& describe);
// `circuit` must have been recorded from the same description, on values of the same shape.
Witness fill(const Circuit& circuit, Work& work, const Description& describe);
// Told, from any thread, that the aux variables below this number have their values.
using Advanced = std::function<void(uint32_t)>;
// As fill(), for a caller that reads the witness while it is filled. `advanced` may be null.
void fill_into(Witness& witness, const Circuit& circuit, Work& work, const Advanced& advanced,
               const Description& describe);

class Builder {
 public:
  [[nodiscard]] bool filling() const { return witness_ != nullptr; }

  // While a circuit is recorded, a part of it may be given the values that it has in many
  // witnesses. Gadgets then note theirs: see Usual.
  void set_usual_values(bool are_usual) { are_usual_ = are_usual; }
  [[nodiscard]] bool has_usual_values() const { return are_usual_ && !filling(); }

  Num allocate(const Fr& value);
  // Allocates the low `count` bits of `words`, whose other bits are zero. It adds no row, so the
  // caller must see to it that they are bits. Returns the first.
  Variable allocate_bits(std::span<const uint64_t> words, uint32_t count);
  Variable allocate_input(const Fr& value);

  // `make_row` returns a Row, and is called only while recording.
  template <class MakeRow>
  void enforce(std::string_view gadget, MakeRow make_row) {
    if (!filling()) recorder_->glue().enforce(gadget, make_row());
  }
  // While filling, throws kInput with this message unless `holds`.
  template <class... Parts>
  void expect(bool holds, const Parts&... message) const {
    if (filling() && !holds) fail(Fault::kInput, message...);
  }

  // A gadget with a template of its own calls recorder().place() while recording, and otherwise
  // stores its values with allocate_bits() or allocate_fields().
  Recorder& recorder() { return *recorder_; }
  struct Fields {
    Variable first;
    Fr* values;
  };
  Fields allocate_fields(uint32_t count);

  // Ends the circuit with `count` sections of one size, which are filled in parallel. A section may
  // use what came before the first, but nothing of another section. One that throws kInput does
  // not stop the others. Sections after the first `distinct` have the values of the last of those,
  // and are copied from it.
  [[nodiscard]] Faults finish_with(size_t count, Sections structure,
                                   const std::function<void(Builder&, size_t)>& describe,
                                   size_t distinct = SIZE_MAX);

 private:
  friend Circuit record(const Description& describe);
  friend void fill_into(Witness& witness, const Circuit& circuit, Work& work,
                        const Advanced& advanced, const Description& describe);

  Builder() = default;
  void seek(uint32_t aux, uint32_t input);
  // Repeats the last `aux` variables and `inputs` inputs that come before the source's position.
  void copy_section(const Builder& source, uint32_t aux, uint32_t inputs);
  void confirm_position(uint32_t aux, uint32_t input) const;

  Recorder* recorder_ = nullptr;
  bool are_usual_ = false;

  const Circuit* circuit_ = nullptr;
  Witness* witness_ = nullptr;
  Work* work_ = nullptr;
  const Advanced* advanced_ = nullptr;
  uint32_t aux_ = 0;  // these are the next indices to fill
  uint32_t field_ = 0;
  uint32_t input_ = 1;
};

}  // namespace filprove::r1cs
