#include "cuda/prove/row_evaluator.h"

#include <algorithm>

namespace filprove::cuda {

RowEvaluator::RowEvaluator(Step& step, const r1cs::Circuit& circuit, const CircuitTables& tables,
                           const r1cs::Witness& witness, const WitnessView* on_device, Arena arena)
    : step_(step),
      circuit_(circuit),
      tables_(tables),
      witness_(witness),
      fields_vacated_(step.stream().mark()) {
  if (on_device != nullptr) {
    view_ = *on_device;
    return;
  }
  step.timed(step.stream(), Phase::kUpload, std::span(witness.bits).size_bytes(), [&] {
    view_.inputs = step.upload(arena, witness.inputs);
    view_.bits = reinterpret_cast<const uint32_t*>(step.upload(arena, witness.bits));
  });
  const uint64_t room = arena.left() / Arena::kAlignment * Arena::kAlignment / sizeof(Fr);
  capacity_ = std::min(witness.fields.size(), room);
  view_.fields = fields_ = arena.take<Fr>(capacity_);
}

void RowEvaluator::for_slabs(const std::function<void(RowRange)>& enqueue) {
  for (uint32_t begin = 0, end = 0; begin < circuit_.instances.size(); begin = end) {
    end = bring_slab(begin);
    step_.timed(Phase::kEvaluate, [&] { enqueue(rows_of(begin, end)); });
    fields_vacated_ = step_.stream().mark();
    step_.pace();
  }
}

void RowEvaluator::evaluate(std::initializer_list<Target> targets) {
  // The small rows first: the field elements arrive meanwhile.
  step_.timed(Phase::kEvaluate, [&] {
    RowRange rows = all_rows();
    rows.takes_general = false;
    for (const auto& [side, out, codes] : targets) {
      enqueue_rows(step_.stream(), rows, side, out, codes);
      const uint32_t rest = circuit_.domain() - circuit_.rows;
      if (codes != nullptr) {
        step_.stream().clear(codes + circuit_.rows, rest);
      } else {
        step_.stream().clear(out + circuit_.rows, sizeof(Fr) * rest);
      }
    }
  });
  for_slabs([&](RowRange rows) {
    rows.takes_small = false;
    for (const auto& [side, out, codes] : targets) enqueue_rows(step_.stream(), rows, side, out);
  });
}

RowRange RowEvaluator::rows_of(uint32_t first_instance, uint32_t end) const {
  const auto first_row = [&](size_t instance) {
    return instance < circuit_.instances.size() ? circuit_.instances[instance].first_row
                                                : circuit_.rows;
  };
  return {tables_.view,   view_,          first_row(first_instance),
          first_row(end), first_instance, end - first_instance};
}

uint32_t RowEvaluator::bring_slab(uint32_t begin) {
  if (fields_ == nullptr) return circuit_.instances.size();
  // Past the last field element that an instance allocates.
  const auto field_end = [&](const r1cs::Instance& instance) {
    return circuit_.is_field.rank(instance.first_aux + circuit_.shape_of(instance).allocated());
  };
  const uint32_t low = tables_.lowest_field[begin];
  const auto rest = std::span(circuit_.instances).subspan(begin);
  const auto end = std::ranges::partition_point(
      rest, [&](const r1cs::Instance& instance) { return field_end(instance) - low <= capacity_; });
  if (end == rest.begin()) fail(Fault::kResource, "the witness does not fit in GPU memory");
  const uint32_t high = field_end(*(end - 1));
  if (low != view_.first_field || high != held_end_) {
    const uint64_t bytes = sizeof(Fr) * (high - low);
    Stream& copies = step_.device().copies();
    copies.wait_for(fields_vacated_);
    step_.timed(copies, Phase::kUpload, bytes,
                [&] { step_.upload(copies, fields_, witness_.fields.data() + low, bytes); });
    step_.stream().wait_for(copies.mark());
    view_.first_field = low;
    held_end_ = high;
  }
  return begin + (end - rest.begin());
}

}  // namespace filprove::cuda
