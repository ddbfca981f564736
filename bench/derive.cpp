// Times the making of a derived key on the GPU.
//
//   derive_bench                       each kind of step, on a piece of 2^21 points
//   derive_bench ID LOG_ROWS FOLDER    a whole key, for the first 2^LOG_ROWS rows of that circuit
//
// Steps are checked against the CPU at some points, and a key against the one from its trapdoor.
// Prints a JSON line a result, and logs the time of each pass.
#include "groth16/derivation/derive.h"

#include <iostream>

#include "base/log.h"
#include "cuda/backend.h"
#include "filecoin/circuit_id.h"
#include "groth16/dev_key.h"
#include "groth16/point_program.h"

namespace filprove::groth16 {
namespace {

template <class Body>
double seconds_of(const Body& body) {
  const Clock::time_point start = Clock::now();
  body();
  return std::chrono::duration<double>(Clock::now() - start).count();
}

G1 point_at(std::span<const uint8_t> bytes, size_t i) {
  return G1(
      G1Affine::decode(bytes.subspan(i * G1Affine::kBytes).first<G1Affine::kBytes>()).value());
}

void time_steps(Backend& gpu) {
  constexpr uint32_t kPoints = 1 << 21;
  constexpr uint32_t kWidth = 128;
  std::vector<Fr> logs(Multiplier::kMaxScalars, Fr::random());
  std::vector<uint8_t> inputs;
  for (const auto multiplier = gpu.multiplier(G1::generator());
       inputs.size() < kPoints * G1Affine::kBytes;) {
    Fr last = logs.back();
    for (Fr& log : logs) log = last = last.square() + Fr::one();
    const std::span made = multiplier->multiply(logs);
    inputs.insert(inputs.end(), made.begin(), made.end());
  }

  Work work;
  std::vector<uint8_t> points(inputs.size());
  const auto run = [&](const PointProgram::Step& step, size_t times) {
    const PointProgram program{kPoints, kPoints, 0, kPoints, std::vector(times, step)};
    return seconds_of([&] { gpu.run(program, inputs, points, work); });
  };
  const auto report = [&](const char* name, const PointProgram::Step& step, const auto& expected) {
    run(step, 1);
    const double once = run(step, 1);
    for (uint32_t i = 0; i < kPoints; i += 4099) {
      if (point_at(points, i) != expected(i)) fail(Fault::kDevice, name, " is wrong at point ", i);
    }
    const double each = (run(step, 4) - once) / 3;
    std::cout << R"({"step":")" << name << R"(","ns_per_point":)" << 1e9 * each / kPoints
              << R"(,"copying_ms":)" << 1e3 * (once - each) << "}\n";
  };

  Products products{.width = kWidth};
  QuarterTurns turns{.width = kWidth, .root = Fr::root_of_unity(2)};
  for (uint32_t first = 0; first < kPoints; first += kWidth) {
    products.tasks.push_back({logs[first / kWidth], first, first});
    turns.firsts.push_back(first);
  }
  report("products", products, [&](uint32_t i) { return point_at(inputs, i) * logs[i / kWidth]; });
  report("quarter_turns", turns, [&](uint32_t i) { return point_at(inputs, i) * turns.root; });
  report("butterflies", Butterflies{0, kPoints, kWidth}, [&](uint32_t i) {
    const G1 high = point_at(inputs, i | kWidth);
    return point_at(inputs, i & ~kWidth) + ((i & kWidth) == 0 ? high : -high);
  });
}

// Instances borrow only earlier variables, so the first of them are a circuit too.
std::shared_ptr<const r1cs::Circuit> first_rows(const r1cs::Circuit& whole, uint32_t rows) {
  auto part = std::make_shared<r1cs::Circuit>();
  part->templates = whole.templates;
  part->inputs = whole.inputs;
  for (const r1cs::Instance& instance : whole.instances) {
    const r1cs::Template& shape = whole.shape_of(instance);
    if (part->rows + shape.rows() + part->inputs > rows) break;
    part->append(instance.shape,
                 std::span(whole.wires).subspan(instance.first_wire, shape.borrowed));
  }
  part->finish();
  return part;
}

void time_key(Backend& gpu, const std::shared_ptr<const r1cs::Circuit>& circuit,
              const std::filesystem::path& folder) {
  Work work;
  const KeyPaths paths{folder / "bench.params", folder / "bench.vk", folder / "bench.derived"};
  generate_key(*circuit, Trapdoor::random(), paths, gpu, work);
  const ProvingKey plain = ProvingKey::open(paths.params, circuit);
  // It holds the checksum of all points.
  const auto header = [&] {
    std::array<uint8_t, 128> bytes{};
    InputFile(paths.derived, Fault::kKey).read(0, bytes);
    remove(paths.derived);
    return bytes;
  };
  const auto expected = header();
  const double seconds = seconds_of([&] { derive_key(plain, paths.derived, gpu, work); });
  if (header() != expected) fail(Fault::kDevice, "the derived key is not the trapdoor's");
  remove(paths.params);
  remove(paths.vk);
  std::cout << R"({"rows":)" << circuit->rows << R"(,"seconds":)" << seconds
            << R"(,"device_bytes":)" << gpu.info().peak_bytes << "}\n";
}

}  // namespace
}  // namespace filprove::groth16

int main(int argc, char** argv) try {
  using namespace filprove;
  if (argc != 1 && argc != 4) fail(Fault::kUsage, "usage: derive_bench [ID LOG_ROWS FOLDER]");
  set_log_level(LogLevel::kDebug);
  const auto gpu = cuda::open_backend({.limit_bytes = uint64_t{10} << 30});
  if (argc == 1) {
    groth16::time_steps(*gpu);
    return 0;
  }
  const auto whole = filecoin::compiled_circuit(filecoin::CircuitId::parse(argv[1]));
  groth16::time_key(*gpu, groth16::first_rows(*whole, 1U << std::stoul(argv[2])), argv[3]);
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
