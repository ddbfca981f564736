#include "cuda/witness_pass.h"

#include "cuda/msm.h"
#include "cuda/plan/circuit_plan.h"

namespace filprove::cuda {
namespace {

using groth16::Query;
using groth16::WitnessSums;

class WitnessPass {
 public:
  WitnessPass(Step& step, const r1cs::Circuit& circuit, const CircuitTables& tables,
              std::span<const r1cs::Witness* const> witnesses, Arena arena)
      : step_(step), circuit_(circuit), tables_(tables), arena_(arena) {
    const size_t words = witnesses[0]->bits.size();
    const size_t fields = witnesses[0]->fields.size();
    auto* all_bits = arena_.take<uint64_t>(words * witnesses.size());
    auto* all_fields = arena_.take<Fr>(fields * witnesses.size());
    view_ = {static_cast<uint32_t>(witnesses.size()), reinterpret_cast<uint32_t*>(all_bits),
             all_fields, 2 * words, fields};
    step.timed(step.stream(), Phase::kUpload, arena_.used() - arena.used(), [&] {
      for (size_t i = 0; i < witnesses.size(); ++i) {
        step.upload(all_bits + (i * words), witnesses[i]->bits.data(), words * sizeof(uint64_t));
        step.upload(all_fields + (i * fields), witnesses[i]->fields.data(), fields * sizeof(Fr));
      }
    });
  }

  // One sum for each witness.
  template <class Group>
  std::vector<Point<Group>> sums(Query query, const Bases& bases) {
    if (bases.size() == 0) return std::vector<Point<Group>>(view_.count);
    const CircuitTables::Members& members = tables_.members[query];
    if (!CircuitSize::of(circuit_).is_mostly_bits()) {
      Arena arena = arena_;
      const ScalarsView scalars = gather<Group>(members.all, bases.size(), arena);
      return {sum_over<Group>(step_, kPhase<Group>, bases, scalars, window_bits<Group>(), arena)};
    }

    // The pass over the bits also sets aside the few points of field variables.
    Arena arena = arena_;
    auto* field_points = arena.take<std::byte>(uint64_t{members.field_count} * bases.point_bytes());
    std::vector<Point<Group>> totals = bit_sums<Group>(query, bases, field_points, arena);
    if (members.field_count == 0) return totals;
    const ScalarsView scalars = gather<Group>(members.fields, members.field_count, arena);
    const MsmShape shape{.points = members.field_count,
                         .resident = members.field_count,
                         .sets = view_.count,
                         .window_bits = window_bits<Group>()};
    const auto more = Msm<Group>::compute(step_, kPhase<Group>, shape, arena, [&](Msm<Group>& msm) {
      msm.add_scaled({field_points, 0, members.field_count}, scalars);
    });
    for (size_t i = 0; i < totals.size(); ++i) totals[i] += more[i];
    return totals;
  }

 private:
  template <class Group>
  static constexpr Phase kPhase = std::is_same_v<Group, Group1> ? Phase::kMsmG1 : Phase::kMsmG2;

  template <class Group>
  [[nodiscard]] int64_t window_bits() const {
    const groth16::Tuning& tuning = step_.device().tuning();
    return std::is_same_v<Group, Group1> ? tuning.window_g1 : tuning.window_g2;
  }

  template <class Group>
  ScalarsView gather(const r1cs::BitmapWord* members, uint64_t count, Arena& arena) {
    const ScalarsView scalars{arena.take<uint32_t>(ScalarsView::kWords * count * view_.count),
                              count * view_.count};
    step_.timed(kPhase<Group>, [&] {
      enqueue_member_scalars(step_.stream(), view_, tables_.view.is_field, members, circuit_.aux,
                             scalars);
    });
    return scalars;
  }

  // Each point is added once, into the bucket of its bits across the witnesses. A witness's sum is
  // then that of the buckets whose number has its bit.
  template <class Group>
  std::vector<Point<Group>> bit_sums(Query query, const Bases& bases, std::byte* field_points,
                                     Arena arena) {
    const CircuitTables::Members& members = tables_.members[query];
    const MsmShape shape{
        .points = bases.size(), .resident = bases.resident(), .sets = view_.count, .bits = true};
    return Msm<Group>::compute(step_, Phase::kMsmBits, shape, arena, [&](Msm<Group>& msm) {
      bases.for_runs(step_, msm.plan(), msm.buffers(), [&](const Run& run) {
        msm.add_chosen(run, view_, groth16::query_members(circuit_, query),
                       {members.all, members.fields}, field_points);
      });
    });
  }

  Step& step_;
  const r1cs::Circuit& circuit_;
  const CircuitTables& tables_;
  Arena arena_;
  WitnessesView view_;
};

}  // namespace

std::vector<WitnessSums> sum_witnesses(Step& step, const r1cs::Circuit& circuit,
                                       const CircuitTables& tables,
                                       const std::array<Bases, 5>& queries,
                                       std::span<const r1cs::Witness* const> witnesses,
                                       Arena arena) {
  // Witnesses of field elements share nothing, and one may fill the card.
  const size_t together = CircuitSize::of(circuit).is_mostly_bits() ? witnesses.size() : 1;
  std::vector<WitnessSums> sums;
  for (size_t first = 0; first < witnesses.size(); first += together) {
    WitnessPass pass(step, circuit, tables, witnesses.subspan(first, together), arena);
    const auto l = pass.sums<Group1>(groth16::kL, queries[groth16::kL]);
    const auto a = pass.sums<Group1>(groth16::kA, queries[groth16::kA]);
    const auto b1 = pass.sums<Group1>(groth16::kB1, queries[groth16::kB1]);
    const auto b2 = pass.sums<Group2>(groth16::kB2, queries[groth16::kB2]);
    for (size_t i = 0; i < together; ++i) sums.push_back({l[i], a[i], b1[i], b2[i]});
  }
  return sums;
}

}  // namespace filprove::cuda
