#include "frontends/lotus/vanilla.h"

#include <algorithm>

#include "frontends/lotus/storage.h"

namespace filprove::frontends::lotus {
namespace {

constexpr size_t kParallelReads = 32;
constexpr std::chrono::seconds kTimeToFindSector{30};
constexpr std::chrono::seconds kHurriedTimeout{10};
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

// All URLs of a path lead to the same files, so one bad answer speaks for those that are silent.
bool every_path_is_bad(const Vanilla& vanilla) {
  return !vanilla.sources.empty() && std::ranges::all_of(vanilla.sources, [&](const Source& one) {
    return std::ranges::count(vanilla.spoiled, one.path, &Source::path) > 0;
  });
}

class Round {
 public:
  Round(const ApiInfo& miner, const PostCall& call, std::vector<Vanilla>& vanillas,
        const ReadLimits& limits, const std::stop_token& stop)
      : client_(miner, stop), call_(call), vanillas_(vanillas), limits_(limits) {}

  void run() {
    for (size_t i = 0; i < kParallelReads; ++i) find_next();
    client_.transfers().run();
    for (Vanilla& vanilla : vanillas_) {
      if (vanilla.state != Vanilla::kRead && every_path_is_bad(vanilla)) {
        vanilla.state = Vanilla::kBad;
      }
    }
  }

 private:
  [[nodiscard]] bool is_window() const { return call_.request.kind == filecoin::Kind::kWindowPost; }

  void find_next() {
    while (next_ < vanillas_.size() && vanillas_[next_].state != Vanilla::kMissing) ++next_;
    if (next_ == vanillas_.size()) return;
    const size_t index = next_++;
    const ChallengedSector& sector = call_.sectors[index];
    const std::string params =
        concat('[', sector_id_json(call_.request.miner_id, sector.number), ',',
               sector.is_updated ? kUpdatedFiles : kSealedFiles, ",0,false]");
    client_.begin_call("StorageFindSector", params, kTimeToFindSector,
                       [this, index](const std::function<JsonText()>& result) {
                         take_sources(vanillas_[index], result);
                         is_window() ? ask_in_turn(index, 0) : ask_all(index);
                       });
  }

  // A miner that has just restarted knows no storage until its workers are back.
  void take_sources(Vanilla& vanilla, const std::function<JsonText()>& result) const {
    vanilla.sources.clear();
    try {
      for (const StoragePath& path : read_storage_paths(result())) {
        for (std::string& url : urls_from_here(path.urls, client_.miner())) {
          vanilla.sources.push_back({path.id, std::move(url)});
        }
      }
      if (vanilla.sources.empty()) vanilla.cause = "the miner knows no storage that has it";
    } catch (const Unreachable&) {
      throw;
    } catch (const Error& error) {
      if (error.fault() != Fault::kMachine) throw;
      vanilla.cause = error.what();
    }
  }

  // A block is due soon, so no URL waits for another.
  void ask_all(size_t index) {
    for (const Source& source : vanillas_[index].sources) {
      if (vanillas_[index].spoiled.contains(source)) continue;
      ask(index, source, limits_.end - Clock::now(), [this, index](bool /*is_timeout*/) {
        if (vanillas_[index].state == Vanilla::kRead) client_.transfers().abandon();
      });
    }
  }

  void ask_in_turn(size_t index, size_t turn) {
    Vanilla& vanilla = vanillas_[index];
    for (; vanilla.state != Vanilla::kRead && turn < vanilla.sources.size(); ++turn) {
      const Source& source = vanilla.sources[turn];
      if (vanilla.spoiled.contains(source)) continue;
      if (silent_hosts_.contains(authority_of(source.url)) ||
          timeouts_in_a_row_[source] >= kParallelReads) {
        vanilla.cause = client_.transfers().quote(source.url) + " keeps timing out";
        continue;
      }
      const Clock::duration time =
          std::max<Clock::duration>(limits_.end - Clock::now(), kHurriedTimeout);
      ask(index, source, time, [this, index, turn, &source](bool is_timeout) {
        timeouts_in_a_row_[source] = is_timeout ? timeouts_in_a_row_[source] + 1 : 0;
        const auto go_on = [this, index, turn] { ask_in_turn(index, turn + 1); };
        is_timeout ? check_host(source.url, go_on) : go_on();
      });
      return;
    }
    find_next();
  }

  // Tells one disk that hangs from a whole host that does.
  void check_host(const std::string& url, const std::function<void()>& then) {
    const Clock::duration limit = std::min(kTimeToProbe, limits_.timeout);
    probe_storage(client_.transfers(), url, limit, [this, url, then](bool answers) {
      if (!answers) silent_hosts_.emplace(authority_of(url));
      then();
    });
  }

  void ask(size_t index, const Source& source, Clock::duration time,
           const std::function<void(bool is_timeout)>& then) {
    client_.transfers().post(
        source.url + kVanillaRoute, call_.sectors[index].query, std::min(time, limits_.timeout),
        ReadLimits::max_bytes(call_.request.kind), [this, index, source, then](Answer answer) {
          take_answer(index, source, answer);
          then(answer.is_timeout);
        });
  }

  void take_answer(size_t index, const Source& source, Answer& answer) {
    Vanilla& vanilla = vanillas_[index];
    if (answer.problem.empty() && is_proof_of(answer.body, call_.sectors[index])) {
      vanilla.state = Vanilla::kRead;
      vanilla.proof = std::move(answer.body);
      vanilla.read_from = source;
      return;
    }
    vanilla.cause = answer.problem.empty()
                        ? "its storage sent no vanilla proof of this sector and SealedCID"
                        : answer.problem;
    if (answer.status > 200) vanilla.cause += ": " + client_.transfers().quote(answer.body);
    if (answer.is_verdict()) vanilla.spoiled.insert(source);
  }

  MinerClient client_;
  const PostCall& call_;
  std::vector<Vanilla>& vanillas_;
  const ReadLimits limits_;
  size_t next_ = 0;
  std::set<std::string, std::less<>> silent_hosts_;
  std::map<Source, size_t> timeouts_in_a_row_;
};

}  // namespace

void Vanilla::spoil(std::string why) {
  spoiled.insert(read_from);
  state = kMissing;
  proof.clear();
  cause = std::move(why);
}

bool Vanilla::has_other_source() const {
  return std::ranges::any_of(sources, [&](const Source& one) { return !spoiled.contains(one); });
}

void read_vanillas(const ApiInfo& miner, const PostCall& call, std::vector<Vanilla>& vanillas,
                   const ReadLimits& limits, const std::stop_token& stop) {
  Round(miner, call, vanillas, limits, stop).run();
}

}  // namespace filprove::frontends::lotus
