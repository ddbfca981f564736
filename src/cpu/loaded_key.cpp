#include "cpu/loaded_key.h"

#include <atomic>
#include <mutex>

#include "cpu/msm.h"
#include "cpu/quotient.h"
#include "groth16/thread_limit.h"
#include "math/parallel.h"

namespace filprove::cpu {
namespace {

using groth16::Query;
using groth16::Tuning;
using groth16::WitnessSums;

uint32_t chunk_points(const Tuning& tuning) {
  return tuning.chunk_points == Tuning::kAuto ? 1 << 20 : tuning.chunk_points;
}

// One query: its first points decoded in memory, the rest read a chunk at a time.
template <class Group>
class Bases {
 public:
  explicit Bases(groth16::PointArray source) : source_(std::move(source)) {}

  // Keeps as many points as fit in `budget`, which it lowers. Calls advanced() as it goes.
  template <class Advanced>
  void keep(uint64_t& budget, const Advanced& advanced) {
    const size_t wanted = std::min<uint64_t>(source_.count, budget / sizeof(Affine<Group>));
    budget -= wanted * sizeof(Affine<Group>);
    if (wanted != points_.size()) {
      filled_ = 0;
      points_ = {};
      points_ = Pages<Affine<Group>>(wanted);
    }
    while (filled_ < wanted) {
      const size_t count = std::min<size_t>(wanted - filled_, 1 << 18);
      source_.read<Group>(filled_, {&points_[filled_], count});
      filled_ += count;
      advanced();
    }
  }

  [[nodiscard]] uint64_t bytes() const { return filled_ * sizeof(Affine<Group>); }

  [[nodiscard]] uint32_t size() const { return source_.count; }

  // Calls visit(first, points) for consecutive runs that make up the points from `begin` to `end`.
  template <class Visit>
  void for_chunks(uint32_t begin, uint32_t end, uint32_t chunk, int partition, Work& work,
                  const Visit& visit) const {
    const uint32_t held = std::clamp(filled_.load(), begin, end);
    if (held > begin) visit(begin, std::span<const Affine<Group>>(&points_[begin], held - begin));
    Pages<Affine<Group>> buffer(std::min(chunk, end - held));
    for (uint32_t first = held; first < end; first += chunk) {
      work.checkpoint();
      const std::span points(buffer.data(), std::min(chunk, end - first));
      {
        const ScopedSpan span(work, Phase::kUpload, partition, points.size_bytes());
        source_.read(first, points);
      }
      visit(first, std::span<const Affine<Group>>(points));
    }
  }

 private:
  groth16::PointArray source_;
  Pages<Affine<Group>> points_;
  std::atomic<uint32_t> filled_ = 0;
};

// A run of a query's points, and the aux variables that they belong to.
template <class Group>
struct Run {
  // Calls visit(point, variable) for the points from `begin` to `end`.
  template <class Visit>
  void walk(size_t begin, size_t end, const Visit& visit) const {
    uint32_t variable = members != nullptr ? members->select(first + begin) : first + begin;
    for (size_t i = begin; i < end; ++i, ++variable) {
      while (members != nullptr && !members->test(variable)) ++variable;
      visit(points[i], variable);
    }
  }

  std::span<const Affine<Group>> points;
  uint32_t first;
  const r1cs::Bitmap* members;
};

template <class Group>
Point<Group> sum_bits(const Run<Group>& run, const r1cs::Witness& witness) {
  Point<Group> total;
  std::mutex mutex;
  for_pieces(run.points.size(), 1 << 15, [&](size_t begin, size_t end) {
    std::vector<const Affine<Group>*> chosen;
    run.walk(begin, end, [&](const Affine<Group>& point, uint32_t variable) {
      if (witness.bit(variable) && !point.is_identity()) chosen.push_back(&point);
    });
    const Point<Group> sum = sum_of<Group>(chosen);
    const std::scoped_lock lock(mutex);
    total += sum;
  });
  return total;
}

// Gathers the terms of field variables, `most` at a time, and sums them.
template <class Group>
Point<Group> sum_fields(const Run<Group>& run, const r1cs::Bitmap& is_field,
                        const r1cs::Witness& witness, size_t most, int window_bits, Work& work) {
  Point<Group> total;
  Pages<Affine<Group>> bases(std::min(most, run.points.size()));
  Pages<Fr::Limbs> scalars(bases.size());
  size_t count = 0;
  const auto flush = [&] {
    total += msm<Group>({bases.data(), count}, {scalars.data(), count}, window_bits, work);
    count = 0;
  };
  run.walk(0, run.points.size(), [&](const Affine<Group>& point, uint32_t variable) {
    if (!is_field.test(variable)) return;
    bases[count] = point;
    scalars[count] = witness.fields[is_field.rank(variable)].to_limbs();
    if (++count == bases.size()) flush();
  });
  flush();
  return total;
}

class CpuKey : public groth16::LoadedKey {
 public:
  CpuKey(std::shared_ptr<const groth16::ProvingKey> key, const Tuning& tuning)
      : key_(std::move(key)), tuning_(tuning) {}

  [[nodiscard]] groth16::Footprint footprint() const override {
    return {.host_bytes = h_.bytes() + l_.bytes() + a_.bytes() + b2_.bytes()};
  }

  void fill_device(Work& /*work*/) override {}
  void cool() override {}

  [[nodiscard]] uint64_t host_bytes_wanted() const override {
    const int64_t percent =
        tuning_.resident_percent == Tuning::kAuto ? 100 : tuning_.resident_percent;
    return key_->bytes() * percent / 100;
  }

  uint64_t fill_host(uint64_t bytes, Work& work) override {
    const uint64_t total = std::min(bytes, host_bytes_wanted());
    uint64_t budget = total;
    const auto advanced = [&] {
      work.progress("loading the key", std::min(footprint().host_bytes, total), total);
      work.checkpoint();
    };
    with_thread_limit(tuning_, [&] {
      for (Bases<Group1>* bases : {&h_, &l_, &a_}) bases->keep(budget, advanced);
      b2_.keep(budget, advanced);
    });
    return total - budget;
  }

  groth16::Sums sums(const groth16::Order& order, Work& work) override {
    if (order.await) order.await(key_->circuit->aux);
    groth16::Sums sums{.witnesses = std::vector<WitnessSums>(order.witnesses.size())};
    with_thread_limit(tuning_, [&] {
      if (!order.witnesses.empty()) {
        add_query(l_, groth16::kL, order, sums.witnesses, &WitnessSums::l, work);
        add_query(a_, groth16::kA, order, sums.witnesses, &WitnessSums::a, work);
        add_query(b2_, groth16::kB2, order, sums.witnesses, &WitnessSums::b, work);
      }
      if (order.quotient != nullptr) {
        sums.quotient = quotient_sum(*order.quotient, order.partition, work);
      }
      if (order.second_quotient != nullptr) {
        sums.second_quotient = quotient_sum(*order.second_quotient, order.partition + 1, work);
      }
    });
    return sums;
  }

 private:
  G1 quotient_sum(const r1cs::Witness& witness, int partition, Work& work) const {
    const Pages<Fr::Limbs> scalars =
        quotient_scalars(*key_->circuit, witness, key_->derived_version, partition, work);
    G1 sum;
    const auto add = [&](uint32_t first, std::span<const G1Affine> points) {
      const ScopedSpan span(work, Phase::kMsmH, partition);
      sum += msm<Group1>(points, {&scalars[first], points.size()},
                         static_cast<int>(tuning_.window_h), work);
    };
    h_.for_chunks(0, h_.size(), chunk_points(tuning_), partition, work, add);
    return sum;
  }

  template <class Group>
  void add_query(const Bases<Group>& bases, Query query, const groth16::Order& order,
                 std::span<WitnessSums> sums, Point<Group> WitnessSums::* member,
                 Work& work) const {
    const r1cs::Circuit& circuit = *key_->circuit;
    const r1cs::Bitmap* members = groth16::query_members(circuit, query);
    const bool in_g2 = query == groth16::kB2;
    const auto window_bits = static_cast<int>(in_g2 ? tuning_.window_g2 : tuning_.window_g1);
    const uint32_t chunk = chunk_points(tuning_);
    const auto add = [&](uint32_t first, std::span<const Affine<Group>> points) {
      const Run<Group> run{points, first, members};
      for (size_t i = 0; i < sums.size(); ++i) {
        const r1cs::Witness& witness = *order.witnesses[i];
        work.checkpoint();
        if (order.bits || !groth16::is_mostly_bits(circuit)) {
          const ScopedSpan span(work, Phase::kMsmBits, order.partition);
          sums[i].*member += sum_bits(run, witness);
        }
        if (order.bits) continue;
        const ScopedSpan span(work, in_g2 ? Phase::kMsmG2 : Phase::kMsmG1, static_cast<int>(i));
        sums[i].*member += sum_fields(run, circuit.is_field, witness, chunk, window_bits, work);
      }
    };
    const auto [begin, end] =
        order.bits.value_or(order.piece.value_or(groth16::Order::Variables{0, circuit.aux}));
    const auto point = [&](uint32_t at) { return groth16::points_before(circuit, query, at); };
    bases.for_chunks(point(begin), point(end), chunk, order.partition, work, add);
  }

  std::shared_ptr<const groth16::ProvingKey> key_;
  const Tuning& tuning_;
  Bases<Group1> h_{key_->queries[groth16::kH]};
  Bases<Group1> l_{key_->queries[groth16::kL]};
  Bases<Group1> a_{key_->queries[groth16::kA]};
  Bases<Group2> b2_{key_->queries[groth16::kB2]};
};

}  // namespace

std::unique_ptr<groth16::LoadedKey> load_key(std::shared_ptr<const groth16::ProvingKey> key,
                                             const Tuning& tuning) {
  return std::make_unique<CpuKey>(std::move(key), tuning);
}

uint64_t working_bytes(const r1cs::Circuit& circuit, const Tuning& tuning) {
  // A streamed chunk of G2 points, and the gathered terms of its field variables.
  const uint64_t chunk = std::min(chunk_points(tuning), circuit.in_b.count());
  return std::max(quotient_bytes(circuit), chunk * ((2 * sizeof(G2Affine)) + sizeof(Fr)));
}

}  // namespace filprove::cpu
