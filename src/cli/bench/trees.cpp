// bench pc2-SIZE: times PC2, from layers on a disk to checked files.
#include <algorithm>
#include <format>
#include <nlohmann/json.hpp>
#include <random>

#include "base/bytes.h"
#include "base/log.h"
#include "base/mutex.h"
#include "cli/commands.h"
#include "cli/phases.h"
#include "cli/setup.h"
#include "cli/tree_building.h"
#include "filecoin/sector.h"
#include "sectors/builder.h"
#include "sectors/threads.h"
#include "sectors/tree_d.h"

namespace filprove::cli {
namespace {

namespace fs = std::filesystem;

// Random nodes of 254 bits, the same for the same seed.
void fill(const fs::path& path, uint64_t nodes, uint64_t seed, Work& work) {
  const sectors::NodeFile file = sectors::NodeFile::to_write(path);
  file.reserve(nodes);
  std::mt19937_64 random(seed);
  std::vector<Node> part(1 << 17);
  for (Node& node : part) node = {random(), random(), random(), random() >> 2};
  for (uint64_t first = 0; first < nodes; first += part.size()) {
    work.checkpoint();
    const uint64_t change = random();
    for (Node& node : part) node[0] ^= change;
    file.write(first, part);
    if (seed == 0) work.progress("layers", first + part.size(), nodes);
  }
  file.flush();
}

// What PC1 leaves, but with random labels. Tree D comes last, so it shows that all is there.
void make_inputs(const sectors::Sector& sector, Work& work) {
  const fs::path tree_d = sector.cache / sectors::file_name(sectors::kTreeDId);
  if (exists(tree_d)) return;
  create_directories(sector.cache);
  const sectors::Shape& shape = sector.shape;
  // Writes to one file take turns, so the files are filled side by side. Number 0 is the data.
  sectors::on_threads(shape.layers + 1, shape.layers + 1, [&](size_t layer) {
    fill(layer == 0 ? sector.sealed : sector.cache / sectors::file_name(sectors::layer_id(layer)),
         shape.nodes, layer, work);
  });
  const sectors::NodeFile draft = sectors::NodeFile::to_write(tree_d.string() + ".partial");
  draft.reserve(shape.tree_d().nodes());
  sectors::build_tree_d(shape, sectors::NodeFile::to_read(sector.sealed), draft, work);
  fs::rename(draft.name(), tree_d);
}

class RecordingWork : public InterruptibleWork {
 public:
  void record(const Span& span) override {
    const Lock lock(mutex_);
    static_cast<Span&>(spans_.emplace_back()) = span;
  }
  PhaseSeconds take_phases() {
    const Lock lock(mutex_);
    return phase_seconds(std::exchange(spans_, {}));
  }

 private:
  Mutex mutex_;
  std::vector<engine::JobSpan> spans_ GUARDED_BY(mutex_);
};

struct TreeRun {
  double seconds = 0;
  PhaseSeconds phases;
};

struct TreeBench {
  void declare(Command& command, const filecoin::SectorSize& size) {
    name = concat("pc2-", size.id);
    whole = sectors::Shape::of_bytes(size.bytes);
    base_trees = whole.base_trees;
    command.number("--base-trees", base_trees, "Build only so many: 1, 2, 4 or 8", 1, base_trees);
    command.number("--runs", runs, "Timed runs [3]", 1, 1000);
    command.text("--folder", folder, "DIR",
                 "Make the files here and keep them, instead of in TMPDIR");
    add_tree_server_flag(command);
    add_tuning_flags(command);
    command.uses({"--config", "--backend", "--vram-limit", "--json"});
    command.examples({concat("bench ", name, " --base-trees 1 --folder /nvme/bench")});
  }

  [[nodiscard]] int run(const Options& options) const {
    sectors::Shape shape = whole;
    shape.nodes = whole.base_leaves() * base_trees;
    shape.base_trees = base_trees;
    if (!shape.is_valid()) fail(Fault::kUsage, "--base-trees must be a power of two");
    std::optional<TemporaryFolder> temporary;
    const fs::path own = (folder.empty() ? temporary.emplace().path() : fs::path(folder)) /
                         concat(name, '-', base_trees);
    const sectors::Sector sector{shape, own / "cache", own / "replica"};

    RecordingWork work;
    // Opening the card is not timed: a sector pays for it once, and through a daemon never.
    std::unique_ptr<groth16::Backend> backend;
    sectors::Build build = trees_for_a_person(options);
    if (options.server.empty()) {
      const daemon::Config config = configuration(options);
      backend = engine::open_first_backend(config.devices);
      backend->tune(config.engine.tuning);
      build = [&](const sectors::Job& job, Work& of_job) {
        return sectors::build(job, sectors::pieces_on(backend->tree_hasher(), of_job), of_job);
      };
    }
    make_inputs(sector, work);
    report(options, backend ? backend->info().name : options.server, time(sector, build, work));
    return kDone;
  }

  [[nodiscard]] std::vector<TreeRun> time(const sectors::Sector& sector,
                                          const sectors::Build& build, RecordingWork& work) const {
    std::vector<TreeRun> all;
    std::optional<Fr> comm_r;
    while (all.size() < runs) {
      for (uint32_t i = 0; i < base_trees; ++i) remove(sector.cache / sector.shape.tree_c_name(i));
      work.take_phases();
      const Clock::time_point start = Clock::now();
      const Fr root = sectors::seal(sector, std::nullopt, build, work).comm_r;
      all.push_back({Seconds(Clock::now() - start).count(), work.take_phases()});
      if (comm_r && *comm_r != root) fail(Fault::kMachine, "two runs gave different trees");
      comm_r = root;
      log_info("built", {{"run", all.size()}, {"seconds", all.back().seconds}});
    }
    return all;
  }

  void report(const Options& options, const std::string& device, std::vector<TreeRun> all) const {
    std::ranges::sort(all, {}, &TreeRun::seconds);
    const TreeRun& median = all[all.size() / 2];
    const double per_sector = median.seconds * whole.base_trees / static_cast<double>(base_trees);
    const auto read_rate =
        static_cast<uint64_t>(static_cast<double>((whole.layers + 1) * whole.bytes()) / per_sector);
    if (options.json) {
      print_json({{"benchmark", name},
                  {"device", device},
                  {"base_trees", base_trees},
                  {"seconds", median.seconds},
                  {"fastest_seconds", all.front().seconds},
                  {"slowest_seconds", all.back().seconds},
                  {"seconds_per_sector", per_sector},
                  {"read_bytes_per_second", read_rate},
                  {"phases", phases_json(median.phases)}});
      return;
    }
    const auto text = [](double seconds) { return format_duration(Seconds(seconds)); };
    print_phases(median.phases, median.seconds);
    print_line("");
    Table table("ll");
    table.add({"built", concat(base_trees, " of ", whole.base_trees, " base trees, on ", device)});
    table.add({"took", concat(text(median.seconds), ", median of ", all.size(), " (",
                              text(all.front().seconds), " to ", text(all.back().seconds), ")")});
    table.add({"a whole sector", text(per_sector)});
    table.add({"read", format_size(read_rate) + " a second"});
    table.print();
  }

  std::string name;
  sectors::Shape whole;
  uint64_t base_trees = 0;
  uint64_t runs = 3;
  std::string folder;
};

template <size_t kOrdinal>
struct OfSize : TreeBench {
  static void add_to(Command& parent) {
    const filecoin::SectorSize& size = filecoin::kSectorSizes[kOrdinal];
    parent.add<OfSize>(concat("pc2-", size.id),
                       concat("Time the trees of a ", size.name, " sector"));
  }
  void declare(Command& command) { TreeBench::declare(command, filecoin::kSectorSizes[kOrdinal]); }
};

}  // namespace

void add_bench_trees(Command& parent) {
  OfSize<1>::add_to(parent);
  OfSize<2>::add_to(parent);
  OfSize<3>::add_to(parent);
}

}  // namespace filprove::cli
