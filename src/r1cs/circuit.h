// A compiled rank-1 constraint system: a list of instances of a few block templates.
//
// Row i demands (A_i . w) * (B_i . w) = C_i . w. Check mode, key generation and both back ends
// read this one form.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/portable.h"
#include "math/fr.h"
#include "r1cs/bitmap.h"

namespace filprove::r1cs {

// An aux variable's index, or kInputFlag | a public input's index. Input 0 is the constant one.
using Variable = uint32_t;
inline constexpr Variable kInputFlag = 0x80000000;
inline constexpr Variable kOne = kInputFlag;

enum Side : uint8_t { kA, kB, kC };
inline constexpr std::array<Side, 3> kSides = {kA, kB, kC};

// A template numbers its variables locally: first the wires that it borrows (the constant and
// public inputs among them), then the aux variables that it allocates.
struct alignas(8) Term {
  uint32_t local = 0;
  uint32_t coefficient = 0;  // an index into Template::coefficients
};

// In CSR form. Within a row no local appears twice and no coefficient is zero.
struct Matrix {
  std::vector<uint32_t> row_starts = {0};
  std::vector<Term> terms;

  [[nodiscard]] std::span<const Term> row(uint32_t i) const {
    return {terms.data() + row_starts[i], terms.data() + row_starts[i + 1]};
  }
};

struct Template {
  std::string name;  // the gadget, as error messages call it
  uint32_t borrowed = 0;
  // One flag for each allocated variable, in order: true for a field element, false for a bit.
  std::vector<bool> is_field;
  std::vector<Fr> coefficients;
  std::array<Matrix, 3> matrices;  // by Side

  [[nodiscard]] uint32_t rows() const { return matrices[kA].row_starts.size() - 1; }
  [[nodiscard]] uint32_t allocated() const { return is_field.size(); }
  // Each coefficient as an integer; zero for one whose magnitude is 128 or more.
  [[nodiscard]] std::vector<int8_t> small_coefficients() const;
};

// Two wires of an instance may be the same variable only if no row's side holds both.
struct alignas(16) Instance {
  uint32_t shape = 0;  // an index into Circuit::templates
  uint32_t first_row = 0;
  uint32_t first_aux = 0;
  uint32_t first_wire = 0;  // an index into Circuit::wires

  [[nodiscard]] FILPROVE_HOST_DEVICE Variable variable(uint32_t local, uint32_t borrowed,
                                                       const Variable* wires) const {
    return local < borrowed ? wires[first_wire + local] : first_aux + (local - borrowed);
  }
};

// Values that the bits of some instances have in many witnesses. They change no row, and no proof
// depends on them, but a derived key makes such witnesses quicker to prove.
struct Usual {
  std::vector<uint32_t> instances;  // which have the same rows
  std::vector<bool> values;         // by local
};

// Identical sections that end a circuit, where a witness may fill the last ones with repeats.
struct PaddedSections {
  [[nodiscard]] uint32_t start(uint32_t section) const { return first_aux + (section * aux_each); }

  uint32_t count = 0;
  uint32_t first_aux = 0;
  uint32_t aux_each = 0;
};

struct Circuit {
  // Appends an instance of templates[shape], after all rows and aux variables so far.
  void append(uint32_t shape, std::span<const Variable> borrowed);
  // Call once, after the last instance and with `inputs` set. Appends Groth16's row for each input
  // (A is the input, B and C are empty) and computes the last group of members.
  void finish();

  [[nodiscard]] const Template& shape_of(const Instance& instance) const {
    return *templates[instance.shape];
  }
  [[nodiscard]] Variable variable(const Instance& instance, uint32_t local) const {
    return instance.variable(local, shape_of(instance).borrowed, wires.data());
  }
  // The evaluation domain: the next power of two at or above all rows.
  [[nodiscard]] unsigned log_domain() const;
  [[nodiscard]] uint32_t domain() const { return 1U << log_domain(); }

  std::vector<std::shared_ptr<const Template>> templates;
  std::vector<Instance> instances;  // in the order of their rows and variables
  std::vector<Variable> wires;
  std::vector<Usual> usual;
  PaddedSections padded;
  uint32_t rows = 0;
  uint32_t inputs = 1;  // the constant included
  uint32_t aux = 0;

  // Computed by finish().
  Bitmap is_field;                    // aux variables that are not bits
  Bitmap in_a;                        // aux variables with a coefficient in some A row
  Bitmap in_b;                        // likewise in some B row
  std::vector<uint32_t> inputs_in_b;  // ascending; every input is in A
};

}  // namespace filprove::r1cs
