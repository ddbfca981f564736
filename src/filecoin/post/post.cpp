// WindowPoSt and WinningPoSt requests: reading them, naming faulty sectors, and samples.
#include <tbb/parallel_for.h>

#include <algorithm>
#include <atomic>

#include "base/cause.h"
#include "filecoin/bincode.h"
#include "filecoin/post/entry.h"
#include "filecoin/proof_kind.h"
#include "filecoin/sample_tree.h"

namespace filprove::filecoin::post {
namespace {

constexpr size_t kMaxCausesShown = 8;

struct Entry {
  uint64_t number;
  std::string_view bytes;

  auto operator<=>(const Entry&) const = default;
};

// The chain verifies against the set of sectors in ascending order, however they were sent.
std::vector<Entry> sorted_entries(const Request& request, const Layout& layout) {
  const size_t count = request.vanilla_proofs.size();
  if (count == 0 || count > layout.sectors()) {
    fail(Fault::kInput, "the request has ", count, " vanilla proofs, but one ",
         names_of(request.kind).title, " proof of this type covers ",
         layout.sectors() > 1 ? concat("1 to ", layout.sectors(), " sectors") : "one sector");
  }
  std::vector<Entry> entries;
  for (const std::string& bytes : request.vanilla_proofs) {
    if (bytes.size() < sizeof(uint64_t)) {
      fail(Fault::kInput, "vanilla proof ", entries.size(), " is truncated: it has ", bytes.size(),
           " bytes, too few for a sector number");
    }
    entries.push_back({BincodeReader(bytes).integer(), bytes});
  }
  std::ranges::sort(entries);
  entries.erase(std::ranges::unique(entries).begin(), entries.end());
  if (const auto twice = std::ranges::adjacent_find(entries, {}, &Entry::number);
      twice != entries.end()) {
    fail(Fault::kInput, "sector ", twice->number, " has two different vanilla proofs");
  }
  return entries;
}

class PostStatement final : public Statement {
 public:
  PostStatement(const Request& request, Work& work)
      : id_(circuit_of(request)),
        type_(request.registered_proof),
        miner_(request.miner_id),
        layout_(id_) {
    const Fr randomness = element_field(request.randomness, "the randomness");
    const std::vector<Entry> entries = sorted_entries(request, layout_);
    sectors_.resize(entries.size());
    std::vector<std::string> causes(entries.size());
    tbb::parallel_for(size_t{0}, entries.size(), [&](size_t i) {
      try {
        sectors_[i] = read_entry(entries[i].bytes, layout_);
      } catch (const Error& error) {
        sectors_[i].number = entries[i].number;
        causes[i] = error.what();
      }
      sectors_[i].challenges = derive_challenges(layout_, randomness, entries[i].number,
                                                 first_challenge(request, layout_, i));
    });
    if (!std::ranges::all_of(causes, &std::string::empty)) reject(complete_faults(causes, work));
  }

  [[nodiscard]] CircuitId circuit_id() const override { return id_; }
  [[nodiscard]] uint64_t miner() const override { return miner_; }
  [[nodiscard]] std::vector<uint64_t> sectors() const override {
    std::vector<uint64_t> numbers;
    for (const SectorProof& sector : sectors_) numbers.push_back(sector.number);
    return numbers;
  }

  [[nodiscard]] std::vector<Fr> public_inputs(uint32_t /*partition*/) const override {
    return post::public_inputs(layout_, sectors_);
  }

  [[nodiscard]] r1cs::Witness witness(uint32_t /*partition*/, Work& work) const override {
    r1cs::Witness witness;
    fill(witness, *compiled_circuit(id_), layout_, work, nullptr);
    return witness;
  }

  [[nodiscard]] bool fills_in_order() const override { return id_.kind == Kind::kWindowPost; }
  [[nodiscard]] bool is_short() const override {
    return 2 * sectors_.size() * layout_.slots_per_sector <= layout_.slots;
  }

  void fill_witness(uint32_t /*partition*/, r1cs::Witness& out, Work& work,
                    const r1cs::Advanced& advanced) const override {
    fill(out, *compiled_circuit(id_), layout_, work, fills_in_order() ? advanced : nullptr);
  }

  // The slots past the last sector repeat its rows and its values, so they are left out.
  void check_partition(uint32_t partition, Work& work) const override {
    Layout used = layout_;
    used.slots = sectors_.size() * used.slots_per_sector;
    const r1cs::Circuit circuit = r1cs::record([&](r1cs::Builder& builder) {
      std::ignore = describe(builder, used, std::array{SectorProof::blank(used)});
    });
    r1cs::Witness witness;
    fill(witness, circuit, used, work, nullptr);
    require_rows(circuit, witness, post::public_inputs(used, sectors_), partition, work);
  }

 private:
  void fill(r1cs::Witness& out, const r1cs::Circuit& circuit, const Layout& layout, Work& work,
            const r1cs::Advanced& advanced) const {
    r1cs::fill_into(out, circuit, work, advanced, [&](r1cs::Builder& builder) {
      const r1cs::Faults faults = describe(builder, layout, sectors_);
      if (!faults.empty()) reject(faults);
    });
  }

  // Some entries could not be read. The operator needs every faulty sector at once, so each of the
  // others is tried in a circuit of its own.
  [[nodiscard]] r1cs::Faults complete_faults(std::vector<std::string> causes, Work& work) const {
    Layout alone = layout_;
    alone.slots = alone.slots_per_sector;
    if (std::ranges::any_of(causes, &std::string::empty)) {
      const r1cs::Circuit circuit = r1cs::record([&](r1cs::Builder& builder) {
        std::ignore = describe(builder, alone, std::array{SectorProof::blank(alone)});
      });
      tbb::parallel_for(size_t{0}, sectors_.size(), [&](size_t i) {
        if (!causes[i].empty()) return;
        work.checkpoint();
        Work unreported;
        r1cs::fill(circuit, unreported, [&](r1cs::Builder& builder) {
          causes[i] = describe(builder, alone, std::span(sectors_).subspan(i, 1))[0];
        });
      });
    }
    r1cs::Faults faults;
    for (size_t i = 0; i < causes.size(); ++i) {
      if (!causes[i].empty()) faults[i] = causes[i];
    }
    return faults;
  }

  [[nodiscard]] bool all_answer_other_challenges(const r1cs::Faults& faults) const {
    // Both ways of numbering WindowPoSt's challenges agree on the first sector.
    const size_t spared = type_ >= kFirstWindowType && !faults.contains(0) ? 1 : 0;
    // Damage spoils a path or two. Under other challenges few match, and only by chance.
    const auto is_off = [&](const auto& fault) {
      const SectorProof& sector = sectors_[fault.first];
      size_t misses = 0;
      for (size_t i = 0; i < sector.paths.size(); ++i) {
        if (sector.paths[i].index != sector.challenges[i]) ++misses;
      }
      return 2 * misses > sector.paths.size();
    };
    return faults.size() + spared == sectors_.size() && std::ranges::all_of(faults, is_off);
  }

  [[noreturn]] void reject(const r1cs::Faults& faults) const {
    std::string numbers;
    std::string causes;
    std::vector<uint64_t> faulty;
    size_t shown = 0;
    for (const auto& [i, cause] : faults) {
      faulty.push_back(sectors_[i].number);
      numbers += concat(numbers.empty() ? "" : ", ", sectors_[i].number);
      if (shown++ < kMaxCausesShown) causes += concat("; sector ", sectors_[i].number, ": ", cause);
    }
    if (all_answer_other_challenges(faults)) {
      fail(Fault::kInput,
           "the vanilla proofs answer other challenges than the request's, so suspect its proof "
           "type (",
           type_, ") or its randomness before the sectors", causes);
    }
    throw Error(Fault::kInput, Cause::kFaultySectors, concat("faulty sectors: ", numbers, causes))
        .about_sectors(std::move(faulty));
  }

  CircuitId id_;
  uint64_t type_;
  uint64_t miner_;
  Layout layout_;
  std::vector<SectorProof> sectors_;
};

SectorProof sample_sector(const Layout& layout, const Fr& randomness, uint64_t number,
                          SampleRandom random) {
  SectorProof sector{.number = number, .comm_c = random.element()};
  sector.challenges = derive_challenges(layout, randomness, number, 0);
  SampleTree::Nodes leaves;
  for (const uint64_t node : sector.challenges) leaves[node] = random.element();
  const SampleTree tree(layout.tree, SampleTree::kSparse, std::move(leaves), random);
  for (const uint64_t node : sector.challenges) sector.paths.push_back(tree.open(node));
  sector.comm_r_last = tree.root();
  sector.comm_r = replica_commitment(sector.comm_c, sector.comm_r_last);
  return sector;
}

Request sample(CircuitId id, uint64_t seed, uint32_t sectors, Work& work) {
  const Layout layout(id);
  SampleRandom random(seed);
  const Fr randomness = random.element();
  const uint64_t first_number = random.sector_number();
  const uint64_t first_seed = random.integer();
  Request request{.kind = id.kind,
                  .sector_size = id.sector_bytes,
                  .registered_proof = SectorSize::of_bytes(id.sector_bytes).ordinal +
                                      (id.kind == Kind::kWindowPost ? kFirstCurrentWindowType : 0),
                  .vanilla_proofs = std::vector<std::string>(sectors),
                  .miner_id = kSampleMiner,
                  .randomness = bytes_of(randomness)};
  std::atomic<uint64_t> done = 0;
  tbb::parallel_for(0U, sectors, [&](uint32_t i) {
    work.checkpoint();
    request.vanilla_proofs[i] = write_entry(
        sample_sector(layout, randomness, first_number + i, SampleRandom(first_seed + i)), layout);
    work.progress("sample", ++done, sectors);
  });
  return request;
}

void describe_blank(r1cs::Builder& builder, CircuitId id) {
  const Layout layout(id);
  std::ignore = describe(builder, layout, std::array{SectorProof::blank(layout)});
}

}  // namespace
}  // namespace filprove::filecoin::post

namespace filprove::filecoin {

const ProofKind kPostKind = {
    .partitions = [](CircuitId) { return 1U; },
    .describe = post::describe_blank,
    .parse = [](const Request& request, Work& work) -> std::unique_ptr<Statement> {
      return std::make_unique<post::PostStatement>(request, work);
    },
    .sample = [](CircuitId id, uint64_t seed,
                 Work& work) { return post::sample(id, seed, post::Layout(id).sectors(), work); },
};

Request make_short_sample(CircuitId id, uint64_t seed, uint64_t sectors, Work& work) {
  if (id.kind != Kind::kWindowPost) {
    fail(Fault::kUsage, "only a WindowPoSt has a number of sectors, and ", id.name(),
         " is not one");
  }
  const uint32_t most = post::Layout(id).sectors();
  if (sectors == 0 || sectors > most) {
    fail(Fault::kUsage, "a partition of ", id.name(), " has 1 to ", most, " sectors, not ",
         sectors);
  }
  return post::sample(id, seed, sectors, work);
}

}  // namespace filprove::filecoin
