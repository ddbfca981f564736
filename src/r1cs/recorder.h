// Collects the structure of a circuit as instances of templates.
//
// Large gadgets bring their own template. The rows and variables between two of them, the glue,
// become a template too, and glue that repeats shares one.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <vector>

#include "r1cs/circuit.h"
#include "r1cs/sketch.h"

namespace filprove::r1cs {

using MakeTemplate = std::function<std::shared_ptr<const Template>()>;

class Recorder {
 public:
  Sketch& glue() { return glue_; }
  Variable new_input() { return kInputFlag | circuit_.inputs++; }

  // Appends an instance and returns its first variable. `make` is called once for each `key`. The
  // template borrows `wires` and then the constant.
  Variable place(const void* key, const MakeTemplate& make, std::vector<Variable> wires);
  // Gives the instance that was placed last its usual values: see Usual.
  void note_usual(std::vector<bool> values);
  // Calls `describe`, and appends `copies` more of what it recorded. Each copy has variables and
  // inputs of its own, and shares those that came before the original.
  // Gives the first variable of the original.
  Variable section(const std::function<void()>& describe, size_t copies);
  // The variables from `first_aux` on are that many sections: see PaddedSections.
  void note_padded(uint32_t first_aux, uint32_t count) {
    circuit_.padded = {count, first_aux, (circuit_.aux - first_aux) / count};
  }
  Circuit finish() &&;

 private:
  void close_glue();
  uint32_t shape_like(Template shape);

  Circuit circuit_;
  Sketch glue_{0};
  std::map<const void*, uint32_t> placed_;
};

}  // namespace filprove::r1cs
