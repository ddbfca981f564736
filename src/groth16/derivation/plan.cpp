#include "groth16/derivation/plan.h"

#include "groth16/derivation/column_passes.h"
#include "groth16/derivation/transform_pass.h"
#include "groth16/derived_file.h"

namespace filprove::groth16::derivation {
namespace {

// Such a piece keeps an H100 busy for 0.5 to 1 s, and takes about 1 GiB of its memory.
constexpr unsigned kLogLargestPiece = 21;
// A small key has this many pieces in a pass, so that a CPU saves its work now and then too.
constexpr unsigned kLogFewestPieces = 3;

Run run_of(const PointArray& array) { return {true, array.offset, array.count}; }

}  // namespace

Plan::Plan(const ProvingKey& plain, uint32_t version)
    : circuit_(plain.circuit), version_(version), offsets_(*circuit_, version) {
  const uint32_t n = circuit_->domain();
  const unsigned low = circuit_->log_domain() / 2;
  const unsigned high = circuit_->log_domain() - low;
  const uint32_t piece =
      std::max(1U << high, std::min(n >> kLogFewestPieces, 1U << kLogLargestPiece));

  const uint32_t variables = circuit_->aux + circuit_->inputs;
  const Run h{false, kDerivedHeaderBytes, n};
  const Run l = h.part(n, n);
  const Run first = l.part(std::max(n, variables), n);
  const Run second = first.part(n, n);
  const Run third = second.part(n, version > 1 ? n : 0);

  const auto transform = [&](const TransformSpec& spec, std::vector<size_t> inputs) {
    return add(transform_pass(spec, piece), std::move(inputs));
  };
  const Fr root = Fr::root_of_unity(circuit_->log_domain());
  const Fr back = root.inverse();
  const Fr over_n = Fr(n).inverse();
  const Run plain_h = run_of(plain.queries[kH]);
  using Start = TransformSpec::Start;

  const size_t h_begun =
      transform({plain_h, first, high, {}, {}, false, Start{back, over_n.square()}}, {});
  const size_t new_h = transform({first, h, low, {}, back}, {h_begun});

  // H' is the first goal, so it is whole before either of these is begun.
  const auto fold = [&](r1cs::Side side, const Run& to) {
    const size_t begun =
        transform({h, to, high, {&offsets_, side}, {}, false, Start{root, Fr::one()}}, {new_h});
    const size_t turned =
        transform({to, second, low, {}, root, true, Start{back, over_n}}, {begun});
    return transform({second, to, high, {}, back}, {turned});
  };
  std::vector<size_t> inputs = {fold(r1cs::kA, first)};
  ColumnSpec spec{.by_row = {{r1cs::kB, first}, {r1cs::kC, second}},
                  .l = run_of(plain.queries[kL]),
                  .to = l.part(0, variables),
                  .borrowed = third.part(third.count, 0)};
  if (version > 1) {
    inputs.push_back(fold(r1cs::kB, third));
    spec.by_row.push_back({r1cs::kA, third});
  }

  const size_t q_begun =
      transform({plain_h, l, high, {}, {}, true, Start{back, -over_n.square()}}, {});
  inputs.push_back(transform({l, second, low, {}, back}, {q_begun}));

  ColumnPasses columns = column_passes(*circuit_, spec, 2 * piece);
  end_ = columns.borrowed->result().offset + columns.borrowed->result().bytes();
  inputs.push_back(add(std::move(columns.borrowed), inputs));
  goals_ = {new_h, add(std::move(columns.own), inputs)};
}

size_t Plan::add(std::unique_ptr<Pass> pass, std::vector<size_t> inputs) {
  const uint32_t first_piece = std::exchange(pieces_, pieces_ + pass->pieces());
  nodes_.push_back({std::move(pass), std::move(inputs), first_piece});
  return nodes_.size() - 1;
}

}  // namespace filprove::groth16::derivation
