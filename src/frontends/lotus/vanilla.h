// Fetching the vanilla proofs of a PoSt from the miner's storage.
#pragma once

#include <set>

#include "frontends/lotus/miner.h"

namespace filprove::frontends::lotus {

// Where a vanilla proof may be had: one URL of one storage path.
struct Source {
  auto operator<=>(const Source&) const = default;

  std::string path;
  std::string url;
};

// What is known of one challenged sector.
struct Vanilla {
  enum State : uint8_t {
    kMissing,  // a path that should have it has not answered, which is not the sector's fault
    kRead,
    kBad,  // every path that has it answered, and none with a good proof
  };

  // The proof that was read has turned out to be faulty.
  void spoil(std::string why);
  [[nodiscard]] bool has_other_source() const;

  State state = kMissing;
  std::string proof;
  std::string cause;  // why there is none
  std::vector<Source> sources;
  Source read_from;
  std::set<Source> spoiled;
};

struct ReadLimits {
  // A real vanilla proof has up to 27 kB for WindowPoSt and 173 kB for WinningPoSt.
  static size_t max_bytes(filecoin::Kind kind) {
    return kind == filecoin::Kind::kWindowPost ? 64 * kKiB : 512 * kKiB;
  }

  Clock::duration timeout;  // for one sector at one URL
  // From then on a WindowPoSt gives each read only a few seconds. A WinningPoSt ends then.
  Clock::time_point end;
};

// Tries once to read each sector of `vanillas` that is missing; they are in the order of the call's
// sectors. Throws if the miner does not answer, and kCancelled on a stop.
void read_vanillas(const ApiInfo& miner, const PostCall& call, std::vector<Vanilla>& vanillas,
                   const ReadLimits& limits, const std::stop_token& stop);

}  // namespace filprove::frontends::lotus
