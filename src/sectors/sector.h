// What can be done to a sector, by the paths of its files. Only these functions open them.
#pragma once

#include <filesystem>
#include <functional>
#include <optional>

#include "sectors/aux_files.h"
#include "sectors/job.h"

namespace filprove::sectors {

struct Sector {
  Shape shape;
  std::filesystem::path cache;
  std::filesystem::path sealed;
};

struct Commitments {
  Fr comm_r;
  Fr comm_r_last;
  Fr comm_d;  // zero where the data is not read
};

// Runs a job, here or in a daemon.
using Build = std::function<Roots(const Job&, Work&)>;

// Each of these three can be stopped at any moment, even by a kill, and then run again. Errors
// carry kInput for a file that is missing or wrong.

// PC2. The data comes from tree D, so it does not matter what the sealed file holds.
Commitments seal(const Sector& sector, const std::optional<Fr>& comm_d, const Build& build,
                 Work& work);
// SnapDeals: encodes the staged data into `updated`, with the sector `key` as the key.
Commitments update(const Sector& key, const Sector& updated, const std::filesystem::path& staged,
                   const std::optional<Fr>& comm_d, const Build& build, Work& work);
// Makes tree R's files again from the sealed file, unless that is damaged.
Commitments rebuild(const Sector& sector, const std::optional<Fr>& comm_r, const Build& build,
                    Work& work);

// Hashes all of the sealed file, and writes nothing. Throws kInput, with the cause and the remedy,
// unless every challenge of a PoSt can be answered.
Commitments check(const Sector& sector, const std::optional<Fr>& comm_r, const Build& build,
                  Work& work);

// What a PoSt reads. Throws kInput if a file is missing, or has the wrong length or root.
struct SealedFiles {
  SealedFiles(const Sector& sector, const std::optional<Fr>& comm_r);

  Shape shape;  // with the rows that its files discard
  PAux roots;
  NodeFile replica;
  std::vector<NodeFile> tree_r;
};

}  // namespace filprove::sectors
