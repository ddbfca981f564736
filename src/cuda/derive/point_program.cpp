#include <algorithm>
#include <cstring>

#include "cuda/derive/key_points.h"
#include "cuda/device/step.h"
#include "cuda/kernels/decode.h"
#include "cuda/kernels/point_steps.h"
#include "cuda/plan/occupancy.h"
#include "math/parallel.h"

namespace filprove::cuda {
namespace {

using groth16::PointProgram;

// A launch of products fills the card this many times over, which takes 8 ms on an H100.
constexpr uint32_t kWaves = 3;

uint64_t list_bytes(const groth16::Butterflies& /*step*/) { return 0; }
uint64_t list_bytes(const groth16::QuarterTurns& step) {
  return std::span(step.firsts).size_bytes();
}
uint64_t list_bytes(const groth16::Additions& step) {
  return std::span(step.tasks).size_bytes() + std::span(step.terms).size_bytes();
}
uint64_t list_bytes(const auto& step) { return std::span(step.tasks).size_bytes(); }

// Where a program's data lie in the scratch area.
struct Layout {
  Layout(const PointProgram& program, const Traits& traits, Arena& arena)
      : per_launch(kWaves * traits.multiprocessors * kProductBlocks * kBlockThreads),
        points(arena.take<G1>(program.size)),
        bad(arena.take<uint32_t>(1)),
        spare(arena.take<std::byte>(
            std::max(kProductTableBytes * std::min(per_launch, program.size),
                     G1Affine::kBytes * std::max(program.inputs, program.outputs)))) {
    uint64_t bytes = 0;
    for (const PointProgram::Step& step : program.steps) {
      bytes = std::max(bytes, std::visit([](const auto& kind) { return list_bytes(kind); }, step));
    }
    bytes += 2 * Arena::kAlignment;
    lists = Arena(arena.take<std::byte>(bytes), bytes);
  }

  uint32_t per_launch;
  G1* points;
  uint32_t* bad;
  std::byte* spare;  // for encoded points, and in between for the products' tables
  Arena lists;       // for one step's tasks
};

class Interpreter {
 public:
  Interpreter(Step& step, const Layout& layout) : step_(step), at_(layout) {}

  void load(std::span<const uint8_t> encoded) {
    const uint32_t count = encoded.size() / G1Affine::kBytes;
    step_.upload(at_.spare, encoded.data(), encoded.size());
    step_.stream().clear(at_.bad, sizeof(uint32_t));
    enqueue_decode(step_.stream(), at_.spare, count, G1Affine::kBytes, at_.bad);
    enqueue_to_jacobian(step_.stream(), affine(), count, at_.points);
    uint32_t bad = 0;
    step_.download(&bad, at_.bad, sizeof bad);
    if (bad != 0) fail(Fault::kKey, "a point is not on the curve");
  }

  void store(uint32_t first, std::span<uint8_t> encoded) {
    enqueue_to_encoded(step_.stream(), at_.points + first, encoded.size() / G1Affine::kBytes,
                       affine());
    // Through pinned memory and all threads, which is quicker than the driver's own staging.
    for (size_t done = 0; done < encoded.size(); done += Device::kSlotBytes) {
      const std::span part =
          encoded.subspan(done, std::min(Device::kSlotBytes, encoded.size() - done));
      uint8_t* staged = step_.device().next_slot().buffer->bytes().data();
      step_.download(staged, at_.spare + done, part.size());
      for_pieces(part.size(), size_t{1} << 20, [&](size_t begin, size_t end) {
        std::memcpy(&part[begin], staged + begin, end - begin);
      });
    }
  }

  void operator()(const groth16::Butterflies& step) {
    enqueue_butterflies(step_.stream(), step, at_.points);
    step_.pace();
  }

  void operator()(const groth16::QuarterTurns& step) {
    Arena lists = at_.lists;
    const uint32_t* firsts = step_.upload(lists, step.firsts);
    in_launches(step.firsts.size() * step.width, [&](IndexRange range) {
      enqueue_quarter_turns(step_.stream(), firsts, step.width, step.root, range, at_.points);
    });
  }

  void operator()(const groth16::Products& step) {
    Arena lists = at_.lists;
    const auto* tasks = step_.upload(lists, step.tasks);
    in_launches(step.tasks.size() * step.width, [&](IndexRange range) {
      enqueue_products(step_.stream(), tasks, step.width, range, at_.spare, at_.points);
    });
  }

  void operator()(const groth16::Doublings& step) {
    Arena lists = at_.lists;
    enqueue_doublings(step_.stream(), step_.upload(lists, step.tasks), step.tasks.size(),
                      at_.points);
    step_.pace();
  }

  void operator()(const groth16::Additions& step) {
    Arena lists = at_.lists;
    const auto* tasks = step_.upload(lists, step.tasks);
    const uint32_t* terms = step_.upload(lists, step.terms);
    in_launches(step.tasks.size(), [&](IndexRange range) {
      enqueue_sums(step_.stream(), tasks + range.first, range.count, terms, at_.points);
    });
  }

 private:
  [[nodiscard]] G1Affine* affine() const { return reinterpret_cast<G1Affine*>(at_.spare); }

  template <class Enqueue>
  void in_launches(uint32_t count, const Enqueue& enqueue) {
    for (uint32_t first = 0; first < count; first += at_.per_launch) {
      enqueue({first, std::min(at_.per_launch, count - first)});
      step_.pace();
    }
  }

  Step& step_;
  Layout at_;
};

}  // namespace

void run_program(Device& device, const PointProgram& program, std::span<const uint8_t> inputs,
                 std::span<uint8_t> outputs, Work& work) {
  Arena counted;
  std::ignore = Layout(program, device.traits(), counted);
  device.require(counted.used(), "deriving this key");
  Step step(device, work);
  // Programs differ a little in size, and should not each need a new area.
  Arena arena = device.scratch(counted.used(), counted.used() + (counted.used() / 16));
  Interpreter interpreter(step, Layout(program, device.traits(), arena));
  interpreter.load(inputs);
  for (const PointProgram::Step& each : program.steps) std::visit(interpreter, each);
  interpreter.store(program.first_output, outputs);
}

}  // namespace filprove::cuda
