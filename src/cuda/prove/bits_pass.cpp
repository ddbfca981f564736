#include "cuda/prove/bits_pass.h"

#include <algorithm>
#include <cmath>

#include "cuda/prove/msm.h"

namespace filprove::cuda {
namespace {

// A group has a bucket for every pattern, so its size is bounded.
constexpr uint32_t kMaxInGroup = 16;

}  // namespace

class BitsPass::Sum {
 public:
  Sum() = default;
  Sum(const Sum&) = delete;
  Sum& operator=(const Sum&) = delete;
  virtual ~Sum() = default;

  virtual void add(const Run& run) = 0;
  // Adds the results to the pass's.
  virtual void finish() = 0;
};

template <class Group>
class BitsPass::SumIn final : public Sum {
 public:
  using Member = Point<Group> groth16::WitnessSums::*;

  SumIn(BitsPass& pass, groth16::Query query, Member member, MsmShape shape, Arena arena)
      : pass_(pass), query_(query), member_(member) {
    const Device& device = pass.step_.device();
    const uint32_t count = pass.witnesses_.count;
    shape.point_bytes = Affine<Group>::kBytes;
    // As few groups as have room for their buckets.
    uint32_t groups = (count + kMaxInGroup - 1) / kMaxInGroup;
    for (; groups < count; ++groups) {
      shape.sets = (count + groups - 1) / groups;
      const uint64_t budget = arena.left() / groups / Arena::kAlignment * Arena::kAlignment;
      if (std::isfinite(msm_seconds(shape, budget, device.traits(), device.tuning()))) break;
    }
    for (uint32_t first = 0; groups > 0; --groups) {
      WitnessesView view = pass.witnesses_;
      view.count = shape.sets = (count - first) / groups;
      view.bits += first * view.bit_words_each;
      views_.push_back(view);
      msms_.emplace_back(pass.step_, shape, arena.split(arena.left() / groups));
      first += view.count;
    }
  }

  void add(const Run& run) override {
    const KeyView& key = pass_.key_;
    for (size_t i = 0; i < msms_.size(); ++i) {
      msms_[i].add_chosen(run, views_[i], groth16::query_members(key.circuit, query_),
                          key.tables.members[query_].all);
    }
  }

  void finish() override {
    size_t witness = 0;
    for (Msm<Group>& msm : msms_) {
      for (const Point<Group>& sum : msm.sums()) pass_.sums_[witness++].*member_ += sum;
    }
  }

 private:
  BitsPass& pass_;
  groth16::Query query_;
  Member member_;
  std::vector<WitnessesView> views_;
  std::deque<Msm<Group>> msms_;
};

BitsPass::BitsPass(Step& step, const KeyView& key, const groth16::Order& order,
                   const std::optional<WitnessesView>& on_device, Arena& arena)
    : step_(step), key_(key), variables_(order.bits.value_or(groth16::Order::Variables())) {
  if (!order.bits) return;
  sums_.resize(order.witnesses.size());
  if (on_device) {
    witnesses_ = *on_device;
    return;
  }
  const uint32_t first_word = variables_.begin / 64;
  const size_t words = ((variables_.end + 63) / 64) - first_word;
  std::vector<const void*> sources;
  sources.reserve(sums_.size());
  for (const r1cs::Witness* witness : order.witnesses)
    sources.push_back(&witness->bits[first_word]);
  auto* bits = arena.take<uint64_t>(words * sources.size());
  const uint64_t bytes = words * sizeof(uint64_t);
  step.timed(step.stream(), Phase::kUpload, bytes * sources.size(),
             [&] { step.upload_each(step.stream(), bits, sources, bytes); });
  witnesses_ = {.count = static_cast<uint32_t>(sources.size()),
                .bits = reinterpret_cast<uint32_t*>(bits),
                .bit_words_each = 2 * words,
                .first_bit_word = 2 * first_word};
}

BitsPass::~BitsPass() = default;

BitsPass::Points BitsPass::points_of(Array array) const {
  const auto point = [&](uint32_t variable) {
    return groth16::points_before(key_.circuit, query_of(array), variable);
  };
  return {&key_.arrays[array], point(variables_.begin), point(variables_.end)};
}

std::unique_ptr<BitsPass::Sum> BitsPass::start_sum(const Points& points, uint32_t longest_run,
                                                   Arena arena) {
  using groth16::WitnessSums;
  const uint32_t count = points.end - points.first;
  const MsmShape shape{.points = count, .longest_run = std::min(count, longest_run), .bits = true};
  const groth16::Query query = query_of(points.bases->array());
  if (query == groth16::kB2) {
    return std::make_unique<SumIn<Group2>>(*this, query, &WitnessSums::b, shape, arena);
  }
  const auto member = query == groth16::kL ? &WitnessSums::l : &WitnessSums::a;
  return std::make_unique<SumIn<Group1>>(*this, query, member, shape, arena);
}

void BitsPass::add_resident(Arena arena) {
  for (const Array array : {kArrayL, kArrayA, kArrayB}) {
    Points points = points_of(array);
    points.end = std::min(points.end, points.bases->resident());
    if (points.first >= points.end) continue;
    step_.timed(Phase::kMsmBits, [&] {
      const std::unique_ptr<Sum> sum = start_sum(points, UINT32_MAX, arena);
      sum->add(points.bases->run(points.first, points.end - points.first));
      sum->finish();
    });
  }
}

void BitsPass::request(Ring& ring, Arena arena) {
  ring_ = &ring;
  arena_ = arena;
  for (const Array array : {kArrayL, kArrayA, kArrayB}) {
    Points points = points_of(array);
    points.first = std::max(points.first, points.bases->resident());
    if (points.first >= points.end) continue;
    points.chunks = ring.request(*points.bases, points.first, points.end);
    streaming_.push_back(points);
  }
}

void BitsPass::add_next_chunk() {
  Points& points = streaming_.front();
  step_.timed(Phase::kMsmBits, [&] {
    if (!under_way_) under_way_ = start_sum(points, ring_->chunk_points(*points.bases), arena_);
    ring_->take([&](const Run& run) { under_way_->add(run); });
    if (--points.chunks > 0) return;
    std::exchange(under_way_, nullptr)->finish();
    streaming_.pop_front();
  });
}

void BitsPass::add_arrived() {
  if (streaming_.empty()) return;
  const Event idle = step_.stream().mark();
  // A copy that starts from here on waits for the stream to vacate its buffer, so it cannot be
  // early.
  for (size_t started = ring_->copies_started(); started > 0 && !streaming_.empty(); --started) {
    if (!ring_->arrives_before(idle)) return;
    add_next_chunk();
  }
}

std::vector<groth16::WitnessSums> BitsPass::finish() {
  while (!streaming_.empty()) {
    add_next_chunk();
    step_.pace();
  }
  return sums_;
}

}  // namespace filprove::cuda
