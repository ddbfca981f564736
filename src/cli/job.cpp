#include "cli/job.h"

#include <absl/strings/str_join.h>
#include <algorithm>
#include <array>

#include "base/file.h"
#include "filecoin/spelling.h"
#include "filecoin/vanilla_file.h"
#include "frontends/cuzk/request_file.h"
#include "groth16/proof.h"

namespace filprove::cli {
namespace {

using filecoin::Kind;

// The two kinds of JSON file are easily given to each other's flag.
struct Lookalike {
  std::string_view key;
  std::string_view advice;
};
constexpr Lookalike kC1 = {R"("Phase1Out")", "it looks like a C1, which goes after porep --input"};
constexpr Lookalike kRequest = {R"("proof_kind")",
                                "it looks like a request, which goes after --request"};

// Runs `read` on a file's contents, and puts the file's name before what it says of them.
template <class Reader>
auto read_with(const std::string& path, std::initializer_list<Lookalike> others,
               const Reader& read) {
  const std::string contents = read_file(path);
  try {
    return read(contents);
  } catch (const Error& error) {
    std::string advice;
    for (const Lookalike& other : others) {
      if (contents.find(other.key) != std::string::npos) advice = concat("; ", other.advice);
    }
    fail(error.fault(), path, ": ", error.what(), advice);
  }
}

Kind parse_kind(std::string_view name) {
  const auto kinds = filecoin::all_kinds();
  const auto found = std::ranges::find(kinds, name, &filecoin::KindNames::id);
  if (found == kinds.end()) {
    fail(Fault::kUsage, "'", name, "' is not a kind of proof; use porep, snap, wpost or winning");
  }
  return found->kind;
}

void check_flags(const JobOptions& job, Kind kind) {
  struct Rule {
    std::string_view name;
    bool given;
    bool allowed;
    bool needed;
  };
  const bool post = filecoin::names_of(kind).is_post;
  const bool snap = kind == Kind::kSnap;
  const auto flags = std::to_array<Rule>({
      {"--input", !job.inputs.empty(), true, true},
      {"--proof-type", !job.proof_type.empty(), true, kind != Kind::kPorep},
      {"--partition-index", job.partition_index.has_value(), kind == Kind::kWindowPost, false},
      {"--randomness", !job.randomness.empty(), post, post},
      {"--comm-r-old", !job.comm_r_old.empty(), snap, snap},
      {"--comm-r-new", !job.comm_r_new.empty(), snap, snap},
      {"--comm-d-new", !job.comm_d_new.empty(), snap, snap},
  });
  std::vector<std::string_view> missing;
  for (const Rule& flag : flags) {
    if (flag.given && !flag.allowed) fail(Fault::kUsage, job.kind, " does not take ", flag.name);
    if (flag.needed && !flag.given) missing.push_back(flag.name);
  }
  if (!missing.empty()) fail(Fault::kUsage, job.kind, " needs ", absl::StrJoin(missing, ", "));
  if (kind == Kind::kPorep && job.inputs.size() > 1) {
    fail(Fault::kUsage, "porep takes one --input file, not ", job.inputs.size());
  }
}

filecoin::Request request_from_flags(const JobOptions& job) {
  using filecoin::Commitment;
  using filecoin::parse_commitment;
  const Kind kind = parse_kind(job.kind);
  check_flags(job, kind);
  std::optional<uint64_t> miner;
  if (!job.miner.empty()) miner = filecoin::parse_miner(job.miner, "--miner");
  std::optional<uint64_t> type;
  if (!job.proof_type.empty())
    type = filecoin::parse_proof_type(job.proof_type, kind, "--proof-type");

  if (kind == Kind::kPorep) {
    return read_with(job.inputs.front(), {kRequest}, [&](std::string_view contents) {
      filecoin::Request request = filecoin::porep_request(contents, miner, job.sector);
      if (type && *type != request.registered_proof) {
        fail(Fault::kInput, "its proof type is ", request.registered_proof,
             ", but --proof-type is ", *type);
      }
      return request;
    });
  }

  filecoin::Request request;
  request.kind = kind;
  request.registered_proof = *type;
  request.miner_id = miner.value_or(0);
  request.sector_number = job.sector.value_or(0);
  request.partition_index = job.partition_index.value_or(0);
  if (kind == Kind::kSnap) {
    request.comm_r_old = parse_commitment(job.comm_r_old, Commitment::kSealed, "--comm-r-old");
    request.comm_r_new = parse_commitment(job.comm_r_new, Commitment::kSealed, "--comm-r-new");
    request.comm_d_new = parse_commitment(job.comm_d_new, Commitment::kUnsealed, "--comm-d-new");
  } else {
    request.randomness = filecoin::parse_hex32(job.randomness, "--randomness");
  }
  for (const std::string& path : job.inputs) {
    std::vector<std::string> proofs = read_with(
        path, {kRequest, kC1},
        [&](std::string_view contents) { return filecoin::vanilla_proofs_in(contents, kind); });
    std::ranges::move(proofs, std::back_inserter(request.vanilla_proofs));
  }
  return request;
}

}  // namespace

void add_job_flags(Command& command, JobOptions& job) {
  command.text("--request", job.request, "FILE", "A SubmitProofRequest in protobuf JSON");
  for (Flag flag : {
           command.text("KIND", job.kind, "", "porep, snap, wpost or winning").circuit_name(),
           command.list("--input", job.inputs, "FILE",
                        "C1 output, or vanilla proofs in order: bincode, or JSON arrays of base64"),
           command.text("--miner", job.miner, "ID", "Such as 1000 or f01000"),
           command.number("--sector", job.sector, "Sector number"),
           command.text("--proof-type", job.proof_type, "TYPE",
                        "A sector size such as 32GiB, a name such as StackedDrgWindow32GiBV1_2, or "
                        "its number"),
           command.number("--partition-index", job.partition_index,
                          "Which partition of a WindowPoSt", 0, UINT32_MAX),
           command.text("--randomness", job.randomness, "HEX", "A PoSt's randomness"),
           command.text("--comm-r-old", job.comm_r_old, "HEX|CID", "SnapDeals: the old replica"),
           command.text("--comm-r-new", job.comm_r_new, "HEX|CID", "SnapDeals: the new replica"),
           command.text("--comm-d-new", job.comm_d_new, "HEX|CID", "SnapDeals: the new data"),
       }) {
    flag.excludes("--request");
  }
}

engine::Submission read_job(const JobOptions& job) {
  if (!job.request.empty()) return read_with(job.request, {kC1}, frontends::request_from_json);
  if (job.kind.empty()) {
    fail(Fault::kUsage,
         "name a job: --request FILE, or one of porep, snap, wpost and winning with --input FILE");
  }
  return {.request = request_from_flags(job)};
}

std::string why_invalid(std::string_view proof, const filecoin::Statement& statement,
                        const groth16::VerifyingKey& key) {
  constexpr size_t kBytes = groth16::Proof::kBytes;
  const filecoin::CircuitId id = statement.circuit_id();
  if (proof.size() != id.partitions() * kBytes) {
    return concat("it has ", proof.size(), " bytes, but a ", id.name(), " proof has ",
                  id.partitions() * kBytes);
  }
  for (uint32_t partition = 0; partition < id.partitions(); ++partition) {
    groth16::Proof decoded;
    try {
      decoded = groth16::Proof::decode(proof.substr(partition * kBytes, kBytes));
    } catch (const Error& error) {
      return concat("partition ", partition, ": ", error.what());
    }
    if (!groth16::verify(key, decoded, statement.public_inputs(partition))) {
      return concat("partition ", partition, " does not verify for this request under this key");
    }
  }
  return {};
}

}  // namespace filprove::cli
