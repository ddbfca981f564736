#include "r1cs/recorder.h"

#include <algorithm>
#include <stdexcept>

namespace filprove::r1cs {
namespace {

bool same_matrix(const Matrix& a, const Matrix& b) {
  return a.row_starts == b.row_starts &&
         std::ranges::equal(a.terms, b.terms, [](const Term& x, const Term& y) {
           return x.local == y.local && x.coefficient == y.coefficient;
         });
}

bool same_template(const Template& a, const Template& b) {
  return a.borrowed == b.borrowed && a.is_field == b.is_field && a.coefficients == b.coefficients &&
         std::ranges::equal(a.matrices, b.matrices, same_matrix);
}

}  // namespace

uint32_t Recorder::shape_like(Template shape) {
  auto& known = circuit_.templates;
  for (uint32_t i = 0; i < known.size(); ++i) {
    if (same_template(*known[i], shape)) return i;
  }
  known.push_back(std::make_shared<Template>(std::move(shape)));
  return known.size() - 1;
}

void Recorder::close_glue() {
  auto [shape, wires] = std::move(glue_).finish();
  if (shape.rows() > 0 || (shape.allocated() > 0 && circuit_.instances.empty())) {
    circuit_.append(shape_like(std::move(shape)), wires);
  } else if (shape.allocated() > 0) {
    // Variables without rows join the instance before them, so that every instance has work.
    Instance& last = circuit_.instances.back();
    Template longer = circuit_.shape_of(last);
    longer.is_field.insert(longer.is_field.end(), shape.is_field.begin(), shape.is_field.end());
    last.shape = shape_like(std::move(longer));
    circuit_.aux += shape.allocated();
  }
  glue_ = Sketch(circuit_.aux);
}

Variable Recorder::place(const void* key, const MakeTemplate& make, std::vector<Variable> wires) {
  close_glue();
  const auto [entry, is_new] = placed_.try_emplace(key, circuit_.templates.size());
  if (is_new) circuit_.templates.push_back(make());
  wires.push_back(kOne);
  if (wires.size() != circuit_.templates[entry->second]->borrowed) {
    throw std::logic_error("a template was given the wrong number of wires");
  }
  const Variable first = circuit_.aux;
  circuit_.append(entry->second, wires);
  glue_ = Sketch(circuit_.aux);
  return first;
}

void Recorder::note_usual(std::vector<bool> values) {
  const auto instance = static_cast<uint32_t>(circuit_.instances.size() - 1);
  circuit_.usual.push_back({{instance}, std::move(values)});
}

Variable Recorder::section(const std::function<void()>& describe, size_t copies) {
  close_glue();
  const size_t first_instance = circuit_.instances.size();
  const Variable first_aux = circuit_.aux;
  const Variable first_input = kInputFlag | circuit_.inputs;
  describe();
  close_glue();
  const size_t end_instance = circuit_.instances.size();
  const uint32_t inputs = (kInputFlag | circuit_.inputs) - first_input;

  std::vector<Variable> wires;
  for (size_t copy = 1; copy <= copies; ++copy) {
    const uint32_t aux_shift = circuit_.aux - first_aux;
    for (size_t i = first_instance; i < end_instance; ++i) {
      const Instance original = circuit_.instances[i];
      const auto begin = circuit_.wires.begin() + original.first_wire;
      wires.assign(begin, begin + circuit_.shape_of(original).borrowed);
      for (Variable& wire : wires) {
        if (wire >= first_input) {
          wire += copy * inputs;
        } else if (wire >= first_aux && wire < kInputFlag) {
          wire += aux_shift;
        }
      }
      circuit_.append(original.shape, wires);
    }
    circuit_.inputs += inputs;
    for (Usual& usual : circuit_.usual) {
      if (usual.instances.front() < first_instance) continue;
      usual.instances.push_back(usual.instances.front() + (copy * (end_instance - first_instance)));
    }
  }
  glue_ = Sketch(circuit_.aux);
  return first_aux;
}

Circuit Recorder::finish() && {
  close_glue();
  circuit_.finish();
  return std::move(circuit_);
}

}  // namespace filprove::r1cs
