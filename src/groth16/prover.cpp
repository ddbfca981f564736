#include "groth16/prover.h"

#include <future>
#include <utility>

#include "groth16/suffix_sums.h"
#include "math/parallel.h"

namespace filprove::groth16 {
namespace {

// Adds the public inputs' share to the sums over aux variables.
WitnessSums with_inputs(WitnessSums sums, const ProvingKey& key, std::span<const Fr> inputs) {
  std::vector<Fr> b_inputs;
  b_inputs.reserve(key.circuit->inputs_in_b.size());
  for (const uint32_t input : key.circuit->inputs_in_b) b_inputs.push_back(inputs[input]);
  sums.a += weighted_sum<Group1>(key.a_inputs, inputs);
  sums.b += weighted_sum<Group2>(key.b2_inputs, b_inputs);
  if (key.derived_version > 0) sums.l += weighted_sum<Group1>(key.l_inputs, inputs);
  return sums;
}

// Section 3.2 of Groth, "On the size of pairing-based non-interactive arguments", with r = s = 0;
// then blinded.
Proof combine(const VerifyingKey& vk, const WitnessSums& sums, const G1& quotient,
              const Blinding& blinding) {
  const G1 a = G1(vk.alpha_g1) + sums.a;
  const G2 b = G2(vk.beta_g2) + sums.b;
  const G1 c = sums.l + quotient;
  return {(a * blinding.u.inverse()).to_affine(),
          ((b + G2(vk.delta_g2) * blinding.v) * blinding.u).to_affine(),
          (c + a * blinding.v).to_affine()};
}

void append(Order& order, std::span<const r1cs::Witness> witnesses) {
  for (const r1cs::Witness& witness : witnesses) order.witnesses.push_back(&witness);
}

// Each part is read twice. Linux evicts pages that were read once before any that were read twice,
// as those of the steps before were, so a small page cache would lose these before their step.
void read_and_forget(const ProvingKey& key, Query query, uint32_t first, uint32_t end, Work& work) {
  constexpr size_t kRunBytes = size_t{32} << 20;
  const PointArray& points = key.queries[query];
  const uint64_t start = points.offset + (point_bytes(query) * first);
  for_pieces(point_bytes(query) * (end - first), kRunBytes, [&](size_t from, size_t to) {
    work.checkpoint();
    std::vector<uint8_t> buffer(std::min(to - from, size_t{1} << 20));
    for (; from < to; from += buffer.size()) {
      const std::span part = std::span(buffer).first(std::min(buffer.size(), to - from));
      points.file->read(start + from, part);
      points.file->read(start + from, part);
    }
  });
}

// Nothing of a result is kept unless the work may go on: a step that stalled can come back at any
// time, after it has been given to another device.
Sums trusted_sums(LoadedKey& loaded, const Order& order, Work& work) {
  Sums sums = loaded.sums(order, work);
  work.checkpoint();
  return sums;
}

}  // namespace

Blinding Blinding::random() {
  Fr u;
  while (u == Fr()) u = Fr::random();
  return {u, Fr::random()};
}

Prover::Prover(const ProvingKey& key, std::span<const r1cs::Witness> witnesses, Joining joining)
    : key_(key),
      witnesses_(witnesses),
      pieces_(is_mostly_bits(*key.circuit) ? 1 : std::max<size_t>(joining.pieces, 1)),
      passes_(pieces_ * ((witnesses.size() + Order::kMaxScalars - 1) / Order::kMaxScalars)),
      together_(joining.pairs ? 2 : 1),
      quotients_(witnesses.size()),
      sums_(pieces_ * witnesses.size()) {
  if (is_mostly_bits(*key.circuit)) {
    // A first quotient without a slice can begin before the other witnesses are there.
    const size_t quotients = steps() - passes_;
    slices_.resize(joining.slices ? 1 : std::max<size_t>(quotients - (joining.pairs ? 0 : 1), 1));
    static std::atomic<uint64_t> serial = 0;
    if (joining.slices && witnesses.size() <= Order::kMaxScalars)
      for_device_ = {++serial, witnesses};
  } else if (joining.pass_and_quotient && witnesses.size() == 1 && pieces_ == 1) {
    passes_ = 0;
  }
}

std::optional<size_t> Prover::slice_of(size_t step) const {
  if (step + slices_.size() < steps()) return std::nullopt;
  return step + slices_.size() - steps();
}

std::pair<size_t, size_t> Prover::partitions_of(size_t step) const {
  if (step < passes_) return {};
  const size_t first = (step - passes_) * together_;
  return {first, std::min(first + together_, witnesses_.size())};
}

uint32_t Prover::summed_end() const {
  if (witnesses_.size() > 1 || !slices_.empty()) return key_.circuit->aux;
  return suffix_start(key_, witnesses_[0].distinct_sections);
}

Order::Variables Prover::part_of_aux(size_t index, size_t parts) const {
  const auto edge = [&](uint64_t i) { return static_cast<uint32_t>(summed_end() * i / parts); };
  return {edge(index), edge(index + 1)};
}

void Prover::read_ahead(size_t step, Work& work) const {
  const auto read_variables = [&](const Order::Variables& variables) {
    for (const Query query : {kB2, kL, kA}) {
      const auto point = [&](uint32_t at) { return points_before(*key_.circuit, query, at); };
      read_and_forget(key_, query, point(variables.begin), point(variables.end), work);
    }
  };
  if (step >= passes_) read_and_forget(key_, kH, 0, key_.queries[kH].count, work);
  if (const std::optional<size_t> slice = slice_of(step)) {
    read_variables(part_of_aux(*slice, slices_.size()));
  } else if (slices_.empty() && (step < passes_ || passes_ == 0)) {
    read_variables(part_of_aux(step % pieces_, pieces_));
  }
}

bool Prover::reads_all_witnesses(size_t step) const {
  return step < passes_ || together_ > 1 || slice_of(step);
}

bool Prover::can_join(const Prover& host, size_t step) const {
  const std::optional<size_t> slice = host.slice_of(step);
  return slice && &host != this && &host.key_ == &key_ &&
         host.witnesses_.size() == witnesses_.size() && host.slices_.size() == slices_.size() &&
         host.lacks(*slice) && lacks(*slice);
}

bool Prover::lacks(size_t slice) const {
  const std::scoped_lock lock(slices_mutex_);
  return slices_[slice].empty();
}

void Prover::keep_slice(size_t slice, std::span<const WitnessSums> sums) {
  const std::scoped_lock lock(slices_mutex_);
  if (slices_[slice].empty()) slices_[slice].assign(sums.begin(), sums.end());
}

void Prover::run_step(size_t step, LoadedKey& loaded, Work& work, std::span<Prover* const> guests,
                      const Order::Await& await) {
  Order order{.await = await, .proof = is_ready_ ? for_device_ : std::nullopt};
  const auto [first, end] = partitions_of(step);
  if (first < end) {
    order.quotient = &witnesses_[first];
    order.second_quotient = first + 1 < end ? &witnesses_[first + 1] : nullptr;
    order.partition = static_cast<int>(first);
  }
  if (step < passes_ || passes_ == 0) {
    run_pass(step, std::move(order), loaded, work);
  } else if (const std::optional<size_t> slice = slice_of(step); slice && lacks(*slice)) {
    sum_slice(*slice, std::move(order), loaded, work, guests);
  } else {
    keep_quotients(order, trusted_sums(loaded, order, work));
  }
}

void Prover::run_pass(size_t step, Order order, LoadedKey& loaded, Work& work) {
  // Once a witness has begun, it tells how much of it will be repeats.
  if (order.await && key_.has_suffix_sums()) order.await(key_.circuit->padded.start(1));
  const size_t first = step / pieces_ * Order::kMaxScalars;
  const size_t piece = step % pieces_;
  const bool has_suffix = summed_end() < key_.circuit->aux;
  if (pieces_ > 1 || has_suffix) order.piece = part_of_aux(piece, pieces_);
  append(order, witnesses_.subspan(first, std::min(Order::kMaxScalars, witnesses_.size() - first)));
  std::future<WitnessSums> suffix;
  if (has_suffix && piece == 0) {
    if (order.await) order.await(summed_end() + key_.circuit->padded.aux_each);
    suffix = std::async(std::launch::async, [&] {
      const ScopedSpan span(work, Phase::kAssemble);
      return sum_suffix(key_, witnesses_[0], summed_end());
    });
  }
  Sums sums = loaded.sums(order, work);
  if (suffix.valid()) sums.witnesses[0] += suffix.get();
  work.checkpoint();  // as in trusted_sums
  keep_quotients(order, sums);
  std::ranges::copy(sums.witnesses, &sums_[(piece * witnesses_.size()) + first]);
}

void Prover::keep_quotients(const Order& order, const Sums& sums) {
  if (order.quotient != nullptr) quotients_[order.partition] = sums.quotient;
  if (order.second_quotient != nullptr) quotients_[order.partition + 1] = sums.second_quotient;
}

void Prover::sum_slice(size_t slice, Order order, LoadedKey& loaded, Work& work,
                       std::span<Prover* const> guests) {
  const size_t each = witnesses_.size();
  std::vector<Prover*> provers = {this};
  for (Prover* guest : guests) {
    if ((provers.size() + 1) * each <= Order::kMaxBits) provers.push_back(guest);
  }
  for (const Prover* prover : provers) append(order, prover->witnesses_);
  order.bits = part_of_aux(slice, slices_.size());

  // More than one order only for a prover with more witnesses than any Filecoin proof has.
  const std::vector<const r1cs::Witness*> all = std::move(order.witnesses);
  std::vector<WitnessSums> sums;
  while (sums.size() < all.size()) {
    const auto some =
        std::span(all).subspan(sums.size(), std::min(Order::kMaxBits, all.size() - sums.size()));
    order.witnesses.assign(some.begin(), some.end());
    const Sums part = trusted_sums(loaded, order, work);
    keep_quotients(order, part);
    order.quotient = order.second_quotient = nullptr;
    sums.insert(sums.end(), part.witnesses.begin(), part.witnesses.end());
  }
  for (size_t i = 0; i < provers.size(); ++i) {
    provers[i]->keep_slice(slice, std::span(sums).subspan(i * each, each));
  }
}

std::vector<Proof> Prover::assemble(Work& work, std::span<const Blinding> blindings) const {
  const ScopedSpan span(work, Phase::kAssemble);
  std::vector<Proof> proofs(witnesses_.size());
  // A slice that is there never changes, so this needs no lock.
  for_indices(proofs.size(), 1, [&](size_t i) {
    WitnessSums sums = with_inputs(sums_[i], key_, witnesses_[i].inputs);
    for (size_t piece = 1; piece < pieces_; ++piece) sums += sums_[(piece * proofs.size()) + i];
    for (const std::vector<WitnessSums>& slice : slices_) sums += slice[i];
    proofs[i] = combine(key_.vk, sums, quotients_[i],
                        blindings.empty() ? Blinding::random() : blindings[i]);
  });
  return proofs;
}

std::vector<Proof> prove(const ProvingKey& key, LoadedKey& loaded,
                         std::span<const r1cs::Witness> witnesses, Work& work,
                         std::span<const Blinding> blindings) {
  Prover prover(key, witnesses);
  for (size_t step = 0; step < prover.steps(); ++step) prover.run_step(step, loaded, work);
  return prover.assemble(work, blindings);
}

}  // namespace filprove::groth16
