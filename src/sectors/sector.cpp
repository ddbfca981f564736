#include "sectors/sector.h"

#include <algorithm>
#include <cstdlib>

#include "base/text.h"
#include "sectors/builder.h"
#include "sectors/drafts.h"
#include "sectors/stored_tree.h"

namespace filprove::sectors {
namespace {

// At its test sizes, the reference can be set to either number of layers.
Shape with_layers(const Sector& sector) {
  Shape shape = sector.shape;
  std::error_code missing;
  if (shape.base_trees > 1 && exists(sector.cache / file_name(layer_id(3)), missing)) {
    shape.layers = 11;
  }
  return shape;
}

// The miner reads tree R with the same setting.
Shape as_configured(const Shape& shape) {
  constexpr const char* kName = "FIL_PROOFS_ROWS_TO_DISCARD";
  const char* text = std::getenv(kName);  // NOLINT(concurrency-mt-unsafe)
  if (text == nullptr || *text == '\0') return shape;
  const auto rows = whole_number<uint64_t>(text);
  if (!rows) fail(Fault::kUsage, kName, " must be a whole number");
  return shape.discarding(*rows);
}

// The length of a file of tree R tells how many rows it discards.
Shape as_stored(const Sector& sector) {
  const Shape shape = with_layers(sector);
  for (uint32_t i = 0; i < shape.base_trees; ++i) {
    std::error_code missing;
    const uint64_t bytes = file_size(sector.cache / shape.tree_r_name(i), missing);
    for (uint32_t rows = 0; rows < shape.tree_c().root_row(); ++rows) {
      const Shape candidate = shape.discarding(rows);
      if (candidate.tree_r().nodes() * sizeof(Node) == bytes) return candidate;
    }
  }
  return as_configured(shape);
}

// Opens the outputs once the inputs are known to be good, and runs the job.
Roots run(Job& job, const Sector& sector, Drafts& drafts, const Build& build, Work& work) {
  if (job.task != Job::Task::kTreeR) job.replica = NodeFile::to_write(sector.sealed);
  if (job.task == Job::Task::kUpdate) job.tree_d = drafts.add(file_name(kTreeDId));
  for (uint32_t i = 0; i < job.shape.base_trees; ++i) {
    if (job.task == Job::Task::kSeal) job.tree_c.push_back(drafts.add(job.shape.tree_c_name(i)));
    job.tree_r.push_back(drafts.add(job.shape.tree_r_name(i)));
  }
  job.lock = drafts.lock();
  return build(job, work);
}

Commitments commit(Drafts& drafts, const PAux& roots, const Fr& comm_d, Work& work) {
  work.checkpoint();
  drafts.commit(roots.nodes());
  return {roots.comm_r(), roots.comm_r_last, comm_d};
}

Job tree_r_job(const Sector& sector) {
  Job job{.task = Job::Task::kTreeR,
          .shape = as_stored(sector),
          .replica = NodeFile::to_read(sector.sealed)};
  check_files(job);
  return job;
}

// The first node at which the files differ, if any.
std::optional<uint64_t> first_difference(const NodeFile& a, const NodeFile& b, uint64_t nodes) {
  constexpr uint64_t kAtOnce = 1 << 16;
  for (uint64_t first = 0; first < nodes; first += kAtOnce) {
    std::vector<Node> of_a(std::min(kAtOnce, nodes - first));
    std::vector<Node> of_b(of_a.size());
    a.read(first, of_a);
    b.read(first, of_b);
    const auto differing = std::ranges::mismatch(of_a, of_b).in1;
    if (differing != of_a.end()) return first + (differing - of_a.begin());
  }
  return std::nullopt;
}

// Where the stored tree R is whole, it shows which part of the sealed file has changed.
std::string place_of_damage(const Sector& sector, const Job& job) {
  try {
    const SealedFiles stored(sector, std::nullopt);
    const RowLayout layout = job.shape.tree_r();
    const uint64_t beneath = sizeof(Node) << (3 * layout.first_row);
    const uint64_t lowest_row = layout.position(layout.first_row + 1, 0);
    for (uint32_t i = 0; i < job.shape.base_trees; ++i) {
      if (const auto node = first_difference(job.tree_r[i], stored.tree_r[i], lowest_row)) {
        return concat(", first in the ", beneath, " bytes from byte ",
                      ((i * lowest_row) + *node) * beneath);
      }
    }
  } catch (const Error&) {  // NOLINT(*-empty-catch): the damage is reported without its place
  }
  return "";
}

void require_root(const Sector& sector, const Job& job, const Roots& built, const PAux& stored) {
  if (built.comm_r_last == stored.comm_r_last) return;
  fail_file(Fault::kInput, sector.sealed, " does not hash to the root in p_aux: it is damaged",
            place_of_damage(sector, job), ", or belongs to another sector");
}

}  // namespace

Commitments seal(const Sector& sector, const std::optional<Fr>& comm_d, const Build& build,
                 Work& work) {
  Job job{.task = Job::Task::kSeal, .shape = as_configured(with_layers(sector)), .comm_d = comm_d};
  for (uint32_t i = 1; i <= job.shape.layers; ++i) {
    job.layers.push_back(NodeFile::to_read(sector.cache / file_name(layer_id(i))));
  }
  job.tree_d = NodeFile::to_read(sector.cache / file_name(kTreeDId));
  check_files(job);

  Drafts drafts(sector.cache, work);
  const Roots roots = run(job, sector, drafts, build, work);
  drafts.add(std::string(kTAuxName), t_aux_bytes(job.shape, sector.cache));
  return commit(drafts, {roots.comm_c, roots.comm_r_last}, roots.comm_d, work);
}

Commitments update(const Sector& key, const Sector& updated, const std::filesystem::path& staged,
                   const std::optional<Fr>& comm_d, const Build& build, Work& work) {
  const PAux old = PAux::read(key.cache);
  std::error_code missing;
  if (equivalent(key.cache, updated.cache, missing)) {
    fail_file(Fault::kInput, updated.cache, " is the sector key's own cache folder");
  }
  Job job{.task = Job::Task::kUpdate,
          .shape = as_stored(key),
          .comm_d = comm_d,
          .comm_r_old = old.comm_r(),
          .staged = NodeFile::to_read(staged)};
  job.layers.push_back(NodeFile::to_read(key.sealed));
  check_files(job);

  Drafts drafts(updated.cache, work);
  const Roots roots = run(job, updated, drafts, build, work);
  // The reference copies the key's, whose paths nothing reads.
  drafts.add(std::string(kTAuxName), t_aux_bytes(job.shape, key.cache));
  return commit(drafts, {old.comm_c, roots.comm_r_last}, roots.comm_d, work);
}

Commitments rebuild(const Sector& sector, const std::optional<Fr>& comm_r, const Build& build,
                    Work& work) {
  const PAux stored = PAux::read(sector.cache, comm_r);
  Job job = tree_r_job(sector);
  Drafts drafts(sector.cache, work);
  require_root(sector, job, run(job, sector, drafts, build, work), stored);
  if (!exists(sector.cache / kTAuxName)) {
    drafts.add(std::string(kTAuxName), t_aux_bytes(job.shape, sector.cache));
  }
  return commit(drafts, stored, {}, work);
}

Commitments check(const Sector& sector, const std::optional<Fr>& comm_r, const Build& build,
                  Work& work) {
  const PAux roots = PAux::read(sector.cache, comm_r);
  Job job = tree_r_job(sector);
  for (uint32_t i = 0; i < job.shape.base_trees; ++i) {
    job.tree_r.push_back(NodeFile::in_memory("the new tree R"));
  }
  require_root(sector, job, build(job, work), roots);
  try {
    const SealedFiles stored(sector, comm_r);
    for (uint32_t i = 0; i < job.shape.base_trees; ++i) {
      const NodeFile& file = stored.tree_r[i];
      if (const auto node = first_difference(job.tree_r[i], file, job.shape.tree_r().nodes())) {
        fail_file(Fault::kInput, file.name(), " is damaged at byte ", *node * sizeof(Node));
      }
    }
  } catch (const Error& error) {
    if (error.fault() != Fault::kInput) throw;
    throw error.prefixed("the sealed file is whole, so `filprove sector rebuild` can mend this: ");
  }
  return {roots.comm_r(), roots.comm_r_last};
}

SealedFiles::SealedFiles(const Sector& sector, const std::optional<Fr>& comm_r)
    : shape(as_stored(sector)),
      roots(PAux::read(sector.cache, comm_r)),
      replica(NodeFile::to_read(sector.sealed)) {
  replica.require_length(shape.nodes);
  for (uint32_t i = 0; i < shape.base_trees; ++i) {
    tree_r.push_back(NodeFile::to_read(sector.cache / shape.tree_r_name(i)));
    tree_r.back().require_length(shape.tree_r().nodes());
  }
  if (StoredTree::r(shape, tree_r, replica).root() == roots.comm_r_last) return;
  fail_file(Fault::kInput, sector.cache, " has a tree R whose root is not the one in p_aux");
}

}  // namespace filprove::sectors
