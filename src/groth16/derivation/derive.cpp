#include "groth16/derivation/derive.h"

#include <oneapi/tbb/task_arena.h>

#include <future>
#include <numeric>

#include "base/log.h"
#include "base/pages.h"
#include "groth16/derivation/checkpoint.h"
#include "groth16/derived_file.h"
#include "groth16/derived_key.h"
#include "groth16/key_format.h"
#include "groth16/suffix_sums.h"

namespace filprove::groth16 {
namespace derivation {
namespace {

constexpr size_t kPointBytes = G1Affine::kBytes;

// Keeps its pages from piece to piece.
class Buffer {
 public:
  std::span<uint8_t> hold(uint64_t points) {
    const uint64_t bytes = points * kPointBytes;
    if (!pages_ || pages_->size() < bytes) {
      pages_ = std::make_shared<Pages<uint8_t>>(bytes + (bytes / 4));
    }
    return {pages_->data(), bytes};
  }
  [[nodiscard]] std::shared_ptr<const void> memory() const { return pages_; }

 private:
  std::shared_ptr<Pages<uint8_t>> pages_;
};

uint64_t total_points(std::span<const Run> runs) {
  return std::transform_reduce(runs.begin(), runs.end(), uint64_t{0}, std::plus(),
                               std::mem_fn(&Run::count));
}

class Derivation {
 public:
  Derivation(const ProvingKey& plain, const std::filesystem::path& path, const RunProgram& run,
             Work& work)
      : params_(*plain.queries[kH].file),
        run_(run),
        work_(work),
        plan_(plain, Checkpoint::version_to_make(path, plain)),
        checkpoint_(path, plain, plan_, work),
        missing_(plan_.nodes().size()) {}

  void run() {
    if (!checkpoint_.is_sealed()) {
      for (const size_t goal : plan_.goals()) schedule(goal);
      for (const Plan::Node& node : plan_.nodes())
        total_ += node.pass->cost() * node.pass->pieces();
      for (const Round& round : rounds_) left_ += round.node->pass->cost() * round.pieces.size();
      if (left_ < total_)
        log_info("resuming from the checkpoint", {{"percent", done() * 100 / total_}});
      report();
      for (const Round& round : rounds_) run(round);
    }
    arena_.execute([&] { checkpoint_.commit(work_); });
  }

 private:
  // Some pieces of one pass.
  struct Round {
    const Plan::Node* node;
    std::vector<uint32_t> pieces;
  };

  struct Loaded {
    std::vector<Run> reads;
    ProgramCall call;  // but for its outputs
  };

  // Adds the rounds after which the node's result is whole. Whatever was lost is made again from
  // the last results that are left, at worst from the plain key.
  void schedule(size_t index) {
    if (missing(index).empty()) return;
    const Plan::Node& node = plan_.nodes()[index];
    for (const size_t input : node.inputs) schedule(input);
    rounds_.push_back({&node, std::exchange(*missing_[index], {})});
    for (size_t other = 0; other < missing_.size(); ++other) {
      const Pass& pass = *plan_.nodes()[other].pass;
      if (other == index || pass.result().offset != node.pass->result().offset) continue;
      missing_[other].emplace(pass.pieces());
      std::iota(missing_[other]->begin(), missing_[other]->end(), 0);
    }
  }

  // The node's pieces that will not be in the file after the rounds so far.
  const std::vector<uint32_t>& missing(size_t index) {
    if (missing_[index]) return *missing_[index];
    std::vector<uint32_t>& pieces = missing_[index].emplace();
    const Plan::Node& node = plan_.nodes()[index];
    for (uint32_t piece = 0; piece < node.pass->pieces(); ++piece) {
      const std::optional<std::string> recorded = checkpoint_.recorded(node.first_piece + piece);
      const bool is_intact = recorded && arena_.execute([&] {
        work_.checkpoint();
        work_.progress("reading the checkpoint", piece, node.pass->pieces());
        const std::vector<Run> runs = node.pass->writes(piece);
        const std::span points = inputs_[0].hold(total_points(runs));
        read(runs, points);
        return points_checksum(points) == *recorded;
      });
      if (!is_intact) pieces.push_back(piece);
    }
    return pieces;
  }

  // While a piece is on the back end, the next is read and the one before is written.
  void run(const Round& round) {
    const Clock::time_point start = Clock::now();
    const Pass& pass = *round.node->pass;
    const auto in_background = [this](auto body) {
      return std::async(std::launch::async, [this, body] { return arena_.execute(body); });
    };
    const auto load_ahead = [&](size_t turn) {
      return in_background([this, &pass, index = round.pieces[turn], turn] {
        return load(pass.piece(index), inputs_[turn % 2]);
      });
    };
    Clock::duration computing{};
    std::future<void> written;
    std::future<Loaded> next = load_ahead(0);
    for (size_t turn = 0; turn < round.pieces.size(); ++turn) {
      work_.checkpoint();
      Loaded loaded = next.get();
      loaded.call.outputs = outputs_[turn % 2].hold(loaded.call.program->outputs);
      loaded.call.memory[1] = outputs_[turn % 2].memory();
      if (turn + 1 < round.pieces.size()) next = load_ahead(turn + 1);
      const Clock::time_point before = Clock::now();
      compute(loaded, written);
      computing += Clock::now() - before;
      if (written.valid()) written.get();
      written = in_background([this, &round, index = round.pieces[turn],
                               points = loaded.call.outputs] {
        checkpoint_.write(round.node->first_piece + index, round.node->pass->writes(index), points);
      });
      left_ -= pass.cost();
      report();
    }
    written.get();
    using Milliseconds = std::chrono::duration<double, std::milli>;
    log_debug("derivation pass done", {{"pass", round.node - plan_.nodes().data()},
                                       {"pieces", round.pieces.size()},
                                       {"total_ms", Milliseconds(Clock::now() - start).count()},
                                       {"device_ms", Milliseconds(computing).count()}});
  }

  Loaded load(Piece piece, Buffer& buffer) const {
    const std::span points = buffer.hold(piece.program.inputs);
    read(piece.reads, points);
    std::array<uint8_t, kPointBytes> identity{};
    G1Affine().encode(identity);
    for_indices(piece.cleared.size(), 1 << 14, [&](size_t i) {
      std::ranges::copy(identity, &points[kPointBytes * piece.cleared[i]]);
    });
    return {
        std::move(piece.reads),
        {std::make_shared<PointProgram>(std::move(piece.program)), points, {}, {buffer.memory()}}};
  }

  void compute(const Loaded& loaded, std::future<void>& written) {
    if (loaded.call.outputs.empty()) return;
    try {
      run_(loaded.call);
    } catch (const Error& error) {
      if (error.fault() != Fault::kKey) throw;
      if (written.valid()) written.get();
      blame(loaded);
    }
  }

  // For inputs that the back end found to be off the curve.
  [[noreturn]] void blame(const Loaded& loaded) {
    std::span<const uint8_t> points = loaded.call.inputs;
    for (const Run& run : loaded.reads) {
      for (uint64_t i = 0; i < run.count; ++i, points = points.subspan(kPointBytes)) {
        if (G1Affine::decode(points.first<kPointBytes>())) continue;
        // Neither what came from a corrupt key nor from a faulty machine can be trusted.
        checkpoint_.discard();
        if (run.in_params) fail_off_curve(params_, run.part(i, 1).offset);
        fail(Fault::kMachine, checkpoint_.file().path().string(),
             " came to hold a point that is not on the curve: suspect the disk, the memory or the "
             "GPU. The next try starts anew");
      }
    }
    fail(Fault::kDevice, "the device took a good point for one that is not on the curve");
  }

  void read(std::span<const Run> runs, std::span<uint8_t> out) const {
    constexpr uint64_t kLongest = 1 << 14;
    std::vector<std::pair<Run, uint8_t*>> parts;
    for (const Run& run : runs) {
      for (uint64_t first = 0; first < run.count; first += kLongest) {
        parts.emplace_back(run.part(first, std::min(kLongest, run.count - first)), out.data());
        out = out.subspan(parts.back().first.bytes());
      }
    }
    for_indices(parts.size(), 1, [&](size_t i) {
      const auto& [part, to] = parts[i];
      (part.in_params ? params_ : checkpoint_.file()).read(part.offset, {to, part.bytes()});
    });
  }

  [[nodiscard]] uint64_t done() const { return total_ - std::min(left_, total_); }
  void report() const { work_.progress(kDerivingTask, done(), total_); }

  const InputFile& params_;
  const RunProgram& run_;
  Work& work_;
  // The host's part gives way to any other work of the process.
  tbb::task_arena arena_{tbb::task_arena::automatic, 2, tbb::task_arena::priority::low};
  Plan plan_;
  Checkpoint checkpoint_;
  std::array<Buffer, 2> inputs_;
  std::array<Buffer, 2> outputs_;
  std::vector<std::optional<std::vector<uint32_t>>> missing_;  // by node; nothing until looked at
  std::vector<Round> rounds_;
  uint64_t total_ = 0;  // both in units of Pass::cost
  uint64_t left_ = 0;
};

}  // namespace
}  // namespace derivation

void derive_key(const ProvingKey& plain, const std::filesystem::path& path, const RunProgram& run,
                Work& work) {
  // Work that was begun on the other kind is finished.
  if (takes_suffix_sums(*plain.circuit) && !exists(checkpoint_path(path))) {
    return write_suffix_sums(plain, path, work);
  }
  derivation::Derivation(plain, path, run, work).run();
}

void derive_key(const ProvingKey& plain, const std::filesystem::path& path, Backend& backend,
                Work& work) {
  derive_key(plain, path, [&](const ProgramCall& call) { call.run_on(backend, work); }, work);
}

}  // namespace filprove::groth16
