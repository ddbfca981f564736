#include "cuda/prove/witness_pass.h"

#include "base/bytes.h"
#include "cuda/device/chunk_ring.h"
#include "cuda/plan/circuit_plan.h"
#include "cuda/plan/occupancy.h"
#include "cuda/prove/msm.h"

namespace filprove::cuda {
namespace {

using groth16::WitnessSums;

// Of a witness that is uploaded during a sum. The card is idle until the first has come.
constexpr uint64_t kPieceBytes = 512 * kMiB;
// A piece is uploaded in this many parts, each as soon as it is filled.
constexpr uint32_t kPartsOfAPiece = 8;

}  // namespace

WitnessPass::WitnessPass(Step& step, const KeyView& key,
                         std::span<const r1cs::Witness* const> witnesses,
                         const std::optional<WitnessesView>& on_device, const groth16::Order& order,
                         Arena& arena)
    : step_(step),
      key_(key),
      witnesses_(witnesses),
      await_(order.await),
      variables_(order.piece.value_or(groth16::Order::Variables{0, key.circuit.aux})),
      fields_only_(groth16::is_mostly_bits(key.circuit)),
      brought_(on_device ? key.circuit.aux : variables_.begin / 64 * 64),
      sums_(witnesses.size()) {
  if (on_device) {
    view_ = *on_device;
    return;
  }
  const size_t words = r1cs::Witness::bit_words(key.circuit);
  const size_t fields = key.circuit.is_field.count();
  bits_ = arena.take<uint64_t>(fields_only_ ? 0 : witnesses.size() * words);
  fields_ = arena.take<Fr>(witnesses.size() * fields);
  view_ = {static_cast<uint32_t>(witnesses.size()), reinterpret_cast<uint32_t*>(bits_), fields_,
           2 * words, fields};
}

void WitnessPass::bring(uint32_t end) {
  const uint32_t part = await_ ? divide_up(key_.circuit.aux, pieces() * kPartsOfAPiece) : end;
  while (brought_ < end) upload_up_to(std::min(end, brought_ + part));
}

void WitnessPass::upload_up_to(uint32_t end) {
  const r1cs::Circuit& circuit = key_.circuit;
  // Whole words of bits, so that no word is read while it is being filled.
  end = std::min<uint64_t>(divide_up(end, 64) * 64, circuit.aux);
  if (await_) await_(end);
  const uint32_t first_field = circuit.is_field.rank(brought_);
  const uint64_t field_bytes = sizeof(Fr) * (circuit.is_field.rank(end) - first_field);
  const uint32_t first_word = brought_ / 64;
  const uint64_t bit_bytes =
      fields_only_ ? 0 : sizeof(uint64_t) * (divide_up(end, 64) - first_word);
  // The step's stream was idle when the pass began, and has read nothing beyond `brought_` since.
  Stream& copies = step_.device().copies();
  step_.timed(copies, Phase::kUpload, witnesses_.size() * (field_bytes + bit_bytes), [&] {
    for (size_t i = 0; i < witnesses_.size(); ++i) {
      const r1cs::Witness& witness = *witnesses_[i];
      step_.upload(copies, fields_ + (i * view_.fields_each) + first_field,
                   witness.fields.data() + first_field, field_bytes);
      if (fields_only_) continue;
      step_.upload(copies, bits_ + (i * witness.bits.size()) + first_word,
                   &witness.bits[first_word], bit_bytes);
    }
  });
  step_.stream().wait_for(copies.mark());
  brought_ = end;
}

uint32_t WitnessPass::pieces() const {
  const int64_t setting = step_.device().tuning().chunk_points;
  return setting > 0 ? divide_up(key_.circuit.aux, setting)
                     : divide_up(r1cs::Witness::bytes(key_.circuit), kPieceBytes);
}

// The sum over one array.
template <class Group>
class WitnessPass::Sum {
 public:
  Sum(WitnessPass& pass, Array array, Arena arena)
      : pass_(pass),
        step_(pass.step_),
        bases_(pass.key_.arrays[array]),
        members_(groth16::query_members(pass.key_.circuit, query_of(array))),
        added_(point_of(pass.variables_.begin)),
        end_(point_of(pass.variables_.end)),
        resident_end_(std::clamp(bases_.resident(), added_, end_)),
        ring_(step_,
              chunk_bytes(bases_.source().bytes(end_ - resident_end_), arena.left(),
                          step_.device().tuning()),
              arena),
        longest_(longest_run(arena)),
        words_(
            arena.take<uint32_t>(ScalarsView::words_for(uint64_t{longest_} * pass.view_.count))) {
    if (added_ == end_) return;
    const groth16::Tuning& tuning = step_.device().tuning();
    const MsmShape shape{.points = end_ - added_,
                         .longest_run = longest_,
                         .sets = pass.view_.count,
                         .window_bits = kInG1 ? tuning.window_g1 : tuning.window_g2,
                         .repeats = true};
    step_.timed(kPhase, [&] { msm_.emplace(step_, shape, arena); });
    ring_.request(bases_, resident_end_, end_);
  }

  // Adds the points of the variables below `end`, which must be resident and not a packed array's.
  void add_up_to(uint32_t end) {
    step_.timed(kPhase, [&] { add_resident(point_of(end)); });
  }

  void finish(Point<Group> WitnessSums::* member) {
    if (!msm_) return;
    step_.timed(kPhase, [&] {
      ring_.start_copies();
      add_resident(resident_end_);
      while (!ring_.empty()) {
        ring_.take([&](const Run& run) { add_run(run); });
        step_.pace();
      }
      const std::vector<Point<Group>> sums = msm_->sums();
      for (size_t i = 0; i < sums.size(); ++i) pass_.sums_[i].*member = sums[i];
    });
  }

 private:
  static constexpr bool kInG1 = std::is_same_v<Group, Group1>;
  static constexpr Phase kPhase = kInG1 ? Phase::kMsmG1 : Phase::kMsmG2;

  [[nodiscard]] uint32_t longest_run(const Arena& arena) const {
    // A run's scalars take at most a third of the memory.
    uint64_t longest = std::min<uint64_t>(
        {end_ - added_, std::max(resident_end_ - added_, ring_.chunk_points(bases_)),
         arena.left() / 3 / (sizeof(Fr) * pass_.view_.count)});
    if (!pass_.is_all_brought()) {
      // A little more, since the points are not spread quite evenly over the pieces.
      const uint64_t piece = divide_up(bases_.size(), pass_.pieces());
      longest = std::min(longest, piece + (piece / 64));
    }
    return std::max<uint64_t>(longest, 1);
  }

  // A packed array has no pieces.
  [[nodiscard]] uint32_t point_of(uint32_t variable) const {
    if (variable == pass_.key_.circuit.aux) return bases_.size();
    return groth16::points_before(pass_.key_.circuit, query_of(bases_.array()), variable);
  }

  [[nodiscard]] uint32_t variable_of(uint32_t point) const {
    const uint32_t number = bases_.source().number_in_query(point);
    return members_ != nullptr ? members_->select(number) : number;
  }

  void add_resident(uint32_t end) {
    if (end > added_) add_run(bases_.run(added_, end - added_));
    added_ = end;
  }

  void add_run(Run run) {
    for (uint32_t left = divide_up(run.count, longest_); left > 0; --left) {
      const uint32_t count = run.count / left;
      add_short_run({run.points, run.first, count});
      run = {run.points + bases_.source().bytes(count), run.first + count, run.count - count};
    }
  }

  void add_short_run(const Run& run) {
    const CircuitTables& tables = pass_.key_.tables;
    const CircuitTables::Members& on_device = tables.members[query_of(bases_.array())];
    const VariableRange range{.members = pass_.fields_only_ ? on_device.fields : on_device.all,
                              .first_point = run.first,
                              .begin = variable_of(run.first),
                              .end = variable_of(run.first + run.count - 1) + 1};
    pass_.bring(range.end);
    const ScalarsView scalars{words_, size_t{run.count} * pass_.view_.count};
    enqueue_member_scalars(step_.stream(), pass_.view_, tables.view.is_field, range, scalars);
    pass_.enqueue_between_pieces([&] { msm_->add_scaled({run.points, 0, run.count}, scalars); });
  }

  WitnessPass& pass_;
  Step& step_;
  const Bases& bases_;
  const r1cs::Bitmap* members_;
  uint32_t added_;  // the first point that is still to come
  uint32_t end_;
  uint32_t resident_end_;
  Ring ring_;
  uint32_t longest_;
  uint32_t* words_;  // of a run's scalars
  std::optional<Msm<Group>> msm_;
};

void WitnessPass::enqueue_between_pieces(const std::function<void()>& enqueue) {
  if (is_all_brought()) return enqueue();
  step_.unpaced(enqueue);
  step_.pace();
}

// A WindowPoSt's witness takes about as long to fill as these two sums take.
void WitnessPass::sum_b_and_l_together(Arena arena) {
  Sum<Group2> b(*this, kArrayB, arena.split(arena.left() / 2));
  Sum<Group1> l(*this, kArrayL, arena);
  for (uint64_t piece = 1; piece <= pieces(); ++piece) {
    const auto end = static_cast<uint32_t>(key_.circuit.aux * piece / pieces());
    bring(end);
    enqueue_between_pieces([&] {
      b.add_up_to(end);
      l.add_up_to(end);
    });
  }
  b.finish(&WitnessSums::b);
  l.finish(&WitnessSums::l);
}

std::vector<WitnessSums> WitnessPass::sums(Arena arena) {
  const auto is_resident = [&](Array array) {
    return key_.arrays[array].resident() == key_.arrays[array].size();
  };
  step_.wait();
  if (fields_only_) bring(key_.circuit.aux);
  // Two sums at once each want about as much memory as the witness has.
  const bool is_whole = variables_.end - variables_.begin == key_.circuit.aux;
  if (await_ && !fields_only_ && is_whole && pieces() > 1 && is_resident(kArrayB) &&
      is_resident(kArrayL) &&
      arena.left() >= 2 * std::max(r1cs::Witness::bytes(key_.circuit), 32 * kMiB)) {
    sum_b_and_l_together(arena);
  } else {
    // B first: it takes longest, so the most of the witness's filling and upload hides behind it.
    Sum<Group2>(*this, fields_only_ ? kFieldsB : kArrayB, arena).finish(&WitnessSums::b);
    bring(variables_.end);
    Sum<Group1>(*this, fields_only_ ? kFieldsL : kArrayL, arena).finish(&WitnessSums::l);
  }
  Sum<Group1>(*this, fields_only_ ? kFieldsA : kArrayA, arena).finish(&WitnessSums::a);
  return sums_;
}

WitnessView WitnessPass::whole_witness(Arena& arena) {
  return {step_.upload(arena, witnesses_[0]->inputs), view_.bits, fields_};
}

}  // namespace filprove::cuda
