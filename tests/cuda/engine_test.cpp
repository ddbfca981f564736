// The engine on two emulated cards: the real CUDA back end, with memory that runs out.
#include "base/bytes.h"
#include "cuda/emulated_runtime.h"
#include "engine/memory/host_needs.h"
#include "engine/rig.h"
#include "support/padded_circuit.h"

namespace filprove::toy {
namespace {

using cuda::emulated_host;
using cuda::EmulatedCard;
using engine::Ticket;

// Sealing has a circuit of mostly bits, and PoSt one of field elements.
const Key& key_of(Kind kind) {
  static const Key bits(random_circuit(1, 3, 20, 1), *cpu::open_backend());
  static const Key fields(random_circuit(2, 6, 3, 12), *cpu::open_backend());
  return kind == Kind::kWindowPost ? fields : bits;
}

// Its witnesses fill as many of 40 slots as their sector's number says.
constexpr CircuitId kPaddedWindow{Kind::kWindowPost, 32 * kGiB};

const Key& key_of(CircuitId id) {
  if (id != kPaddedWindow) return key_of(id.kind);
  static const Key padded(padded_circuit(40), *cpu::open_backend());
  return padded;
}

// While the gate is shut, a WindowPoSt's witness stops halfway unless it is "quick", and any other
// stops if it is "slow".
class CardStatement : public filecoin::Statement {
 public:
  CardStatement(filecoin::Request request, Gate& halfway)
      : request_(std::move(request)), halfway_(halfway) {}

  [[nodiscard]] CircuitId circuit_id() const override {
    return {request_.kind, request_.sector_size};
  }
  [[nodiscard]] std::vector<Fr> public_inputs(uint32_t partition) const override {
    const std::vector<Fr> inputs = sound_witness(partition).inputs;
    return {inputs.begin() + 1, inputs.end()};
  }
  [[nodiscard]] r1cs::Witness witness(uint32_t partition, Work& /*work*/) const override {
    r1cs::Witness witness = sound_witness(partition);
    if (is_false()) witness.fields[0] += Fr::one();
    return witness;
  }
  [[nodiscard]] bool fills_in_order() const override { return request_.kind == Kind::kWindowPost; }
  [[nodiscard]] bool is_short() const override {
    return circuit_id() == kPaddedWindow && request_.sector_number <= 20;
  }
  void fill_witness(uint32_t partition, r1cs::Witness& out, Work& work,
                    const std::function<void(uint32_t)>& advanced) const override {
    out = witness(partition, work);
    if (request_.vanilla_proof == "slow") halfway_.pass(work);
    if (!fills_in_order() || request_.vanilla_proof == "quick") return;
    const Fr last = std::exchange(out.fields[out.fields.size() - 1], Fr());
    advanced(key_of(circuit_id()).circuit->aux / 2);
    halfway_.pass(work);
    if (request_.vanilla_proof == "faulty") fail(Fault::kInput, "a faulty sector");
    out.fields[out.fields.size() - 1] = last;
  }

  [[nodiscard]] bool is_false() const { return request_.vanilla_proof == "false row"; }

 private:
  [[nodiscard]] r1cs::Witness sound_witness(uint32_t partition) const {
    if (circuit_id() == kPaddedWindow) {
      return padded_witness(*key_of(kPaddedWindow).circuit, request_.sector_number);
    }
    return random_witness(*key_of(request_.kind).circuit,
                          (request_.sector_number * 100) + partition);
  }

  filecoin::Request request_;
  Gate& halfway_;
};

class Cards : public Rig {
 public:
  Cards() {
    settings.keys.dev_params = true;
    for (const CircuitId id : {kPorep, kTenPartitions, kSnap, kWindow}) {
      remove(files(id).params);
      copy_file(key_of(id.kind).paths.params, files(id).params);
    }
  }
  void TearDown() override {
    last_witness.open();
    Rig::TearDown();
    for (EmulatedCard& card : emulated_host().cards) {
      EXPECT_EQ(card.allocated_bytes, 0U);
      card.foreign_bytes = 0;
      card.largest_allocation = EmulatedCard::kBytes;
    }
    EXPECT_EQ(emulated_host().pinned_bytes, 0U);
  }

  void start_cards(int count) {
    engine::Catalog kinds = catalog();
    kinds.parse = [this](const filecoin::Request& request, Work& /*work*/) {
      return std::make_unique<CardStatement>(request, last_witness);
    };
    kinds.check = [](const filecoin::Statement& statement, Work& /*work*/) {
      if (dynamic_cast<const CardStatement&>(statement).is_false())
        fail(Fault::kInput, "a false row");
    };
    kinds.keys.compiled_circuit = [](CircuitId id) { return key_of(id).circuit; };
    std::vector<engine::Device> cards;
    cards.reserve(count);
    for (int ordinal = 0; ordinal < count; ++ordinal) {
      cards.emplace_back(cuda::open_backend({ordinal, kGiB}));
    }
    engine.emplace(settings, std::move(cards), telemetry::Observers{this}, kinds);
  }

  void expect_valid(const engine::Outcome& outcome, CircuitId id, uint64_t sector) {
    constexpr size_t kBytes = groth16::Proof::kBytes;
    ASSERT_FALSE(outcome.error) << outcome.error->what();
    ASSERT_EQ(outcome.proof.size(), id.partitions() * kBytes);
    const CardStatement statement(job(id, "", sector).request, last_witness);
    for (uint32_t i = 0; i < id.partitions(); ++i) {
      EXPECT_TRUE(verify(key_of(id).plain->vk,
                         groth16::Proof::decode(outcome.proof.substr(i * kBytes, kBytes)),
                         statement.public_inputs(i)));
    }
  }
  void expect_proof(CircuitId id, uint64_t sector) {
    expect_valid(engine->submit(job(id, "job", sector)).wait(), id, sector);
  }

  // Returns once the first card works on the beginning of its witness, and waits for the rest.
  Ticket hold_card(engine::Submission window) {
    last_witness.shut();
    Ticket ticket = engine->submit(std::move(window));
    EXPECT_TRUE(eventually([&] {
      const engine::LaneStatus lane = engine->status().devices[0].lanes[0];
      return last_witness.waiting() == 1 && lane.job == ticket.id() && lane.partition == 0;
    }));
    return ticket;
  }

  static uint64_t uploaded(const engine::Outcome& outcome) {
    uint64_t bytes = 0;
    for (const engine::JobSpan& span : outcome.spans) {
      if (span.phase == Phase::kUpload) bytes += span.bytes;
    }
    return bytes;
  }
};

TEST_F(Cards, TwoShareOneHostCopy) {
  settings.tuning = {.pinned_staging = 0, .resident_percent = 0};
  start_cards(2);
  engine->preload(kWindow, no_work);
  const uint64_t bytes = key_of(Kind::kWindowPost).plain->bytes();
  EXPECT_EQ(emulated_host().pinned_bytes, bytes);
  EXPECT_EQ(key(kWindow).host_bytes, bytes);
  EXPECT_EQ(engine->status().memory.key_bytes, bytes);
  expect_proof(kWindow, 1);
  EXPECT_EQ(emulated_host().pinned_bytes, bytes);

  ASSERT_TRUE(eventually([&] { return key(kWindow).users == 0; }));
  EXPECT_EQ(engine->evict(kWindow), bytes);
  EXPECT_EQ(emulated_host().pinned_bytes, 0U);
  EXPECT_EQ(engine->status().memory.key_bytes, 0U);
}

TEST_F(Cards, QuotientsGoInPairsWhereTheBackEndAsksForThat) {
  settings.tuning = {.resident_percent = 0, .quotients = 1};
  start_cards(2);
  const uint64_t alone = uploaded(engine->prove(job(kTenPartitions, "alone", 1)));
  engine->tune({.resident_percent = 0, .quotients = 2});
  ASSERT_TRUE(eventually([&] {
    const engine::Outcome paired = engine->prove(job(kTenPartitions, "paired", 2));
    expect_valid(paired, kTenPartitions, 2);
    return uploaded(paired) < alone;
  }));
}

TEST_F(Cards, AfterAShortWindowPostTheNextOnesReadLittleOfTheKey) {
  remove(files(kPaddedWindow).params);
  copy_file(key_of(kPaddedWindow).paths.params, files(kPaddedWindow).params);
  settings.derives_unasked = true;
  settings.read_ahead_bytes = 1;
  start_cards(1);
  expect_proof(kPaddedWindow, 40);
  EXPECT_TRUE(engine->status().derivations.empty());
  expect_proof(kPaddedWindow, 3);
  ASSERT_TRUE(eventually(
      [&] { return engine->status().derivations.at(0).state == keys::DerivationStatus::kDone; }));

  const engine::Outcome outcome = engine->prove(job(kPaddedWindow, "short", 3));
  expect_valid(outcome, kPaddedWindow, 3);
  EXPECT_TRUE(outcome.used_derived_key);
  EXPECT_EQ(key(kPaddedWindow).tier, engine::Tier::kCold);
  EXPECT_LT(uploaded(outcome), key_of(kPaddedWindow).plain->bytes() * 3 / 5);
  expect_proof(kPaddedWindow, 30);
}

TEST_F(Cards, ProofsAreValidUnderMemoryPressure) {
  settings.eviction_min_idle = {};
  // The host has room for about half of a key.
  settings.post_reserve = 0;
  settings.memory_budget =
      ((2 * cuda::open_backend({0, kGiB})->needs(*key_of(Kind::kPorep).circuit).least.host_bytes) +
       (20 * kKiB)) /
      7 * 8;
  // Another program leaves one card little more than the least, and the other refuses large pieces.
  emulated_host().cards[0].foreign_bytes = EmulatedCard::kBytes - (168 * kMiB);
  emulated_host().cards[1].largest_allocation = 40 * kMiB;
  start_cards(2);
  std::vector<Ticket> tickets;
  const std::array ids = {kTenPartitions, kWindow, kSnap, kPorep, kWindow};
  tickets.reserve(ids.size());
  for (size_t i = 0; i < ids.size(); ++i) tickets.push_back(engine->submit(job(ids[i], "job", i)));
  for (size_t i = 0; i < ids.size(); ++i) expect_valid(tickets[i].wait(), ids[i], i);
  EXPECT_LE(emulated_host().cards[0].allocated_bytes, 40 * kMiB);
}

TEST_F(Cards, AKeyInUseStaysWhenAnotherFindsTheCardFull) {
  settings.eviction_min_idle = {};
  start_cards(1);
  last_witness.shut();
  const Ticket sealing = engine->submit(flawed(kPorep, "slow"));
  ASSERT_TRUE(eventually([&] {
    return engine->status().devices[0].lanes[0].job.empty() &&
           key(kPorep).tier == engine::Tier::kHot;
  }));
  const uint64_t held = key(kPorep).device_bytes;
  EmulatedCard& card = emulated_host().cards[0];
  card.foreign_bytes = EmulatedCard::kBytes - card.allocated_bytes;

  expect_valid(engine->submit(flawed(kWindow, "quick")).wait(), kWindow, 1);
  EXPECT_EQ(key(kWindow).device_bytes, 0U);
  EXPECT_GE(key(kPorep).device_bytes, held);
  last_witness.open();
  expect_valid(sealing.wait(), kPorep, 1);
}

TEST_F(Cards, JobsThatWaitShareThePassOverTheBits) {
  settings.lookahead = 8;
  settings.tuning = {.resident_percent = 0};
  start_cards(1);
  const Ticket window = hold_card(job(kWindow, "window"));
  const Ticket first = engine->submit(job(kTenPartitions, "first", 1));
  const Ticket cancelled = engine->submit(job(kTenPartitions, "cancelled", 2));
  const Ticket last = engine->submit(job(kTenPartitions, "last", 3));
  const Ticket bad = engine->submit(flawed(kTenPartitions, "false row"));
  for (const Ticket* ticket : {&first, &cancelled, &last, &bad}) {
    ASSERT_TRUE(reaches(*ticket, engine::Stage::kProving));
  }
  last_witness.open();
  expect_valid(window.wait(), kWindow, 1);
  ASSERT_TRUE(
      eventually([&] { return ended().size() > 1 || engine->status().jobs[0].steps_done > 2; }));
  cancelled.cancel();

  expect_valid(first.wait(), kTenPartitions, 1);
  expect_valid(last.wait(), kTenPartitions, 3);
  EXPECT_EQ(bad.wait().error.value_or(Error(Fault::kMachine, "")).fault(), Fault::kInput);
  const groth16::ProvingKey& porep = *key_of(Kind::kPorep).plain;
  const uint64_t pass_bytes = porep.bytes() - (G1Affine::kBytes * porep.queries[groth16::kH].count);
  EXPECT_GE(uploaded(first.wait()), uploaded(last.wait()) + pass_bytes);
}

// The quotients that carried a slice of the bits.
std::set<int> with_slices(const engine::Outcome& outcome) {
  std::set<int> partitions;
  for (const engine::JobSpan& span : outcome.spans) {
    if (span.phase == Phase::kMsmBits) partitions.insert(span.partition);
  }
  return partitions;
}

// An earlier slice would make the first job wait for L, A and B, which come in behind H.
TEST_F(Cards, AKeyThatFitsIsReadInOneSliceAtTheEndFromTheFirstJobOn) {
  start_cards(1);
  for (const char* name : {"cold", "warm"}) {
    const Ticket ticket = engine->submit(job(kTenPartitions, name));
    expect_valid(ticket.wait(), kTenPartitions, 1);
    EXPECT_THAT(with_slices(ticket.wait()), testing::ElementsAre(9)) << name;
  }
}

TEST_F(Cards, AKeyThatTurnedOutNotToFitIsReadInSlices) {
  settings.tuning = {.resident_percent = 50};
  start_cards(1);
  expect_proof(kTenPartitions, 1);
  const Ticket ticket = engine->submit(job(kTenPartitions, "second"));
  expect_valid(ticket.wait(), kTenPartitions, 1);
  EXPECT_GT(with_slices(ticket.wait()).size(), 1U);
}

TEST_F(Cards, AWitnessThatFailsHalfwayFreesTheCard) {
  start_cards(1);
  const Ticket faulty = hold_card(flawed(kWindow, "faulty"));
  last_witness.open();
  EXPECT_THAT(faulty.wait().error.value_or(Error(Fault::kMachine, "")).what(),
              testing::HasSubstr("a faulty sector"));
  expect_proof(kWindow, 2);
}

TEST(HostNeeds, CountTheKeyOnceAndEachCardsBuffers) {
  const Key& key = key_of(Kind::kWindowPost);
  const groth16::Needs needs{{kGiB, 100}, {2 * kGiB, 100}};
  const engine::DeviceNeeds small{{.is_gpu = true, .limit_bytes = kGiB}, needs};
  const engine::DeviceNeeds large{{.is_gpu = true, .limit_bytes = 2 * kGiB}, needs};
  const auto all = engine::HostNeeds::of(*key.circuit, 2, std::array{small, large, small});
  EXPECT_EQ(all.job_bytes, (2 * r1cs::Witness::bytes(*key.circuit)) + 300);
  EXPECT_EQ(all.key_bytes, key.plain->bytes());
  EXPECT_EQ(engine::HostNeeds::of(*key.circuit, 2, std::array{large, large}).key_bytes, 0U);
}

using Eviction = Rig;

TEST_F(Eviction, AStepWithoutRoomEvictsTheKeyIdleForLongestAndRunsAgain) {
  gpu[0].limit_bytes = 3 * key_bytes;
  start();
  for (const CircuitId id : {kSnap, kWindow}) engine->preload(id, no_work);
  const Ticket porep = hold(job(kPorep, "a"));
  gpu[0].scratch_bytes = key_bytes;
  gpu[0].step_gate.open();
  EXPECT_TRUE(proves(porep.wait().proof, 1));
  EXPECT_EQ(key(kSnap).tier, engine::Tier::kCold);
  EXPECT_EQ(key(kWindow).tier, engine::Tier::kHot);
  EXPECT_EQ(key(kPorep).tier, engine::Tier::kHot);
}

}  // namespace
}  // namespace filprove::toy
