#include "frontends/lotus/post.h"

#include <atomic>
#include <future>
#include <map>
#include <set>

#include "base/bytes.h"
#include "base/log.h"
#include "frontends/lotus/jobs.h"
#include "frontends/lotus/miner.h"

namespace filprove::frontends::lotus {
namespace {

using filecoin::Kind;
using std::chrono::milliseconds;

constexpr size_t kParallelReads = 32;
// A real vanilla proof has up to 27 kB for WindowPoSt and 173 kB for WinningPoSt.
constexpr size_t kMaxWindowBytes = 64 * kKiB;
constexpr size_t kMaxWinningBytes = 512 * kKiB;
// A block is due within 30 s, so a second URL must get its turn early.
constexpr milliseconds kLongestWinningRead = std::chrono::seconds(8);
constexpr milliseconds kTimeToFindSector = std::chrono::seconds(30);
constexpr size_t kMaxCausesLogged = 8;
// Lotus's bits for a replica and its cache.
constexpr int kSealedFiles = 2 | 4;
constexpr int kUpdatedFiles = 8 | 16;

// A vanilla proof begins with its sector's number and comm_r. The job checks the rest against
// those.
bool is_proof_of(std::string_view vanilla, const ChallengedSector& sector) {
  std::string start;
  for (int byte = 0; byte < 8; ++byte) start += static_cast<char>(sector.number >> (8 * byte));
  return vanilla.starts_with(start + sector.comm_r);
}

class VanillaReader {
 public:
  VanillaReader(const ApiInfo& miner, PostCall& call, milliseconds timeout, size_t most_bytes)
      : miner_(miner), call_(call), timeout_(timeout), most_bytes_(most_bytes) {}

  // Fills in the request's vanilla proofs, and returns why each of the other sectors has none.
  // Throws if the miner does not answer, since that is no sector's fault.
  std::map<uint64_t, std::string> read_all(const std::stop_token& stop) {
    const size_t count = call_.sectors.size();
    call_.request.vanilla_proofs.resize(count);
    std::atomic<size_t> next = 0;
    const auto read_some = [&] {
      try {
        MinerClient client(miner_, stop);
        for (size_t i = next++; i < count; i = next++) read(client, i);
      } catch (...) {
        next = count;
        throw;
      }
    };
    std::vector<std::future<void>> readers;
    while (readers.size() < std::min(count, kParallelReads)) {
      readers.push_back(std::async(std::launch::async, read_some));
    }
    for (std::future<void>& reader : readers) reader.get();
    return std::move(causes_);
  }

 private:
  using Source = std::pair<std::string, std::string>;  // a base URL, and a storage path's ID

  void read(MinerClient& client, size_t index) {
    const ChallengedSector& sector = call_.sectors[index];
    std::string cause = "the miner knows no storage that has it";
    std::vector<Source> sources;
    try {
      const std::string params =
          concat('[', sector_id_json(call_.request.miner_id, sector.number), ',',
                 sector.is_updated ? kUpdatedFiles : kSealedFiles, ",0,false]");
      sources = read_storage_urls(client.call("StorageFindSector", params, kTimeToFindSector));
    } catch (const Unreachable&) {
      throw;
    } catch (const Error& error) {
      if (error.fault() != Fault::kMachine) throw;
      cause = error.what();
    }
    for (const Source& source : sources) {
      try {
        call_.request.vanilla_proofs[index] = read_from(client, source, sector);
        return;
      } catch (const Error& error) {
        if (error.fault() == Fault::kCancelled) throw;
        cause = error.what();
      }
    }
    const std::scoped_lock lock(mutex_);
    causes_[sector.number] = cause;
  }

  // A path that hangs is given up after a round of timeouts, or it would use up the whole deadline.
  std::string read_from(MinerClient& client, const Source& source, const ChallengedSector& sector) {
    std::unique_lock lock(mutex_);
    std::atomic<size_t>& timeouts = timeouts_in_a_row_[source];
    lock.unlock();
    if (timeouts >= kParallelReads) fail(Fault::kMachine, "its storage keeps timing out");
    try {
      std::string vanilla =
          client.post(source.first + "/vanilla/single", sector.query, timeout_, most_bytes_);
      timeouts = 0;
      if (!is_proof_of(vanilla, sector)) {
        fail(Fault::kInput, "its storage sent no vanilla proof of this sector and SealedCID");
      }
      return vanilla;
    } catch (const Unreachable& error) {
      if (error.is_timeout()) ++timeouts;
      throw;
    }
  }

  const ApiInfo& miner_;
  PostCall& call_;
  const milliseconds timeout_;
  const size_t most_bytes_;
  std::mutex mutex_;
  std::map<uint64_t, std::string> causes_;
  std::map<Source, std::atomic<size_t>> timeouts_in_a_row_;
};

std::string proof_json(uint64_t type, std::string_view proof) {
  return concat(R"({"PoStProof":)", type, R"(,"ProofBytes":)",
                proof.empty() ? "null" : json_bytes(proof), '}');
}

}  // namespace

std::string prove_post(engine::Engine& engine, const ApiInfo& miner, PostCall call,
                       milliseconds read_timeout, const std::stop_token& stop) {
  const Kind kind = call.request.kind;
  const bool is_window = kind == Kind::kWindowPost;
  const uint64_t type = call.request.registered_proof;
  const uint64_t miner_id = call.request.miner_id;
  const std::string id = concat("lotus-", Task::of(kind).name, "-f0", miner_id, '-',
                                is_window ? call.request.partition_index : call.sectors[0].number);
  const size_t most_bytes = is_window ? kMaxWindowBytes : kMaxWinningBytes;
  if (!is_window) read_timeout = std::min(read_timeout, kLongestWinningRead);

  // Taken first, so that it covers the vanilla proofs' memory and a drain waits for the reading.
  engine::Admission admission =
      wait_for_room(engine, kind, call.sectors.size() * most_bytes, id, stop);
  const Clock::time_point start = Clock::now();
  std::map<uint64_t, std::string> unreadable;
  try {
    unreadable = VanillaReader(miner, call, read_timeout, most_bytes).read_all(stop);
  } catch (const Error& error) {
    admission.give_up(stop.stop_requested() ? engine::Ending::kCancelled : engine::Ending::kFailed,
                      error);
    throw;
  }
  log_info("vanilla proofs read", {{"job", id},
                                   {"sectors", call.sectors.size()},
                                   {"unreadable", unreadable.size()},
                                   {"ms", engine::milliseconds(Clock::now() - start)}});

  std::string proof;
  std::set<uint64_t> skipped;
  if (unreadable.empty()) {
    try {
      proof = prove(engine, {std::move(call.request), id}, std::move(admission), stop);
    } catch (const Error& error) {
      skipped = {error.sectors().begin(), error.sectors().end()};
      if (!is_window || skipped.empty()) throw;
    }
  } else {
    std::string causes;
    for (const auto& [sector, cause] : unreadable) {
      if (skipped.size() < kMaxCausesLogged) causes += concat("; sector ", sector, ": ", cause);
      skipped.insert(sector);
    }
    const Error error(Fault::kInput, concat("unreadable: ", skipped.size(), " of ",
                                            call.sectors.size(), " sectors", causes));
    admission.give_up(engine::Ending::kFailed, error);
    if (!is_window) throw Error(error);
  }

  if (!is_window) return json_join({proof_json(type, proof)});
  std::vector<std::string> ids;
  for (const uint64_t sector : skipped) ids.push_back(sector_id_json(miner_id, sector));
  return concat(R"({"PoStProofs":)", proof_json(type, proof), R"(,"Skipped":)", json_join(ids),
                '}');
}

}  // namespace filprove::frontends::lotus
