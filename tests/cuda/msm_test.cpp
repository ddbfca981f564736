// The MSM's kernels, against arithmetic in the exponent.
#include "cuda/prove/msm.h"

#include "cuda/on_device.h"
#include "support/msm_cases.h"

namespace filprove::cuda {
namespace {

using groth16::Tuning;

class MsmKernels : public OnDevice {
 protected:
  MsmKernels() : OnDevice(UINT64_MAX) {}

  // `scalars` has one set after another. The points go in two runs.
  template <class Group>
  std::vector<Point<Group>> sums(const std::vector<Affine<Group>>& bases,
                                 const std::vector<Fr>& scalars, const Tuning& tuning) {
    device->tune(tuning);
    Arena arena = device->scratch(scratch_bytes, scratch_bytes);
    const auto size = static_cast<uint32_t>(bases.size());
    const auto* points = reinterpret_cast<std::byte*>(step->upload(arena, bases));
    const ScalarsView view{arena.take<uint32_t>(ScalarsView::words_for(scalars.size())),
                           scalars.size()};
    enqueue_scalars(step->stream(), step->upload(arena, scalars), Fr::one(), 0, view);
    Msm<Group> msm(*step,
                   {.points = size,
                    .longest_run = size,
                    .sets = static_cast<uint32_t>(scalars.size() / size),
                    .window_bits = tuning.window_h,
                    .repeats = true},
                   arena);
    const uint32_t cut = size - (size / 8);
    msm.add_scaled({points + (size_t{cut} * sizeof(bases[0])), cut, size - cut}, view);
    msm.add_scaled({points, 0, cut}, view);
    return msm.sums();
  }

  template <class Group>
  void expect_sum(uint32_t size, const Tuning& tuning) {
    const toy::MsmCase<Group> problem(size, size);
    EXPECT_TRUE(sums<Group>(problem.bases, problem.scalars, tuning)[0] == problem.sum)
        << size << " points, window " << tuning.window_h << ", affine " << tuning.affine_rounds
        << ", merging " << tuning.merge_equal;
  }

  // G, 2G, 3G, ...
  static std::vector<G1Affine> multiples(size_t count) {
    std::vector<G1> points(count, G1::generator());
    for (size_t i = 1; i < count; ++i) points[i] += points[i - 1];
    std::vector<G1Affine> bases(count);
    to_affine<Group1>(points, bases);
    return bases;
  }
  static G1 sum_of_multiples(std::span<const Fr> scalars) {
    Fr exponent;
    for (size_t i = 0; i < scalars.size(); ++i) exponent += scalars[i] * Fr(i + 1);
    return G1::generator() * exponent;
  }

  uint64_t scratch_bytes = 96 << 20;
};

TEST_F(MsmKernels, SumInG1) {
  for (const uint32_t size : {1, 2, 37, 1500}) expect_sum<Group1>(size, {});
  for (const int64_t affine : {0, 1}) {
    for (const int64_t window : {2, 3, 4, 9}) {
      expect_sum<Group1>(200, {.window_h = window,
                               .affine_rounds = affine,
                               .affine_batch = 3,
                               .merge_equal = window % 2});
    }
    expect_sum<Group1>(700, {.window_h = 8, .affine_rounds = affine, .pass_entries = 3000});
  }
  // On the emulated device, long enough for several waves, and with the fold's full radix.
  expect_sum<Group1>(2000, {.window_h = 12, .affine_rounds = 1, .merge_equal = 0});
}

TEST_F(MsmKernels, SumInG2) {
  expect_sum<Group2>(1, {});
  expect_sum<Group2>(150, {.affine_rounds = 0, .merge_equal = 1});
  expect_sum<Group2>(150, {.window_h = 4, .affine_rounds = 1, .merge_equal = 0});
}

TEST_F(MsmKernels, BandsOfWindowsAddUpToTheWholeSum) {
  constexpr uint32_t kPoints = 150;
  scratch_bytes *= 2;
  const toy::MsmCase<Group1> problem(kPoints, kPoints);
  Arena arena = device->scratch(scratch_bytes, scratch_bytes);
  const cuda::Run run{reinterpret_cast<std::byte*>(step->upload(arena, problem.bases)), 0, kPoints};
  const ScalarsView view{arena.take<uint32_t>(ScalarsView::words_for(kPoints)), kPoints};
  enqueue_scalars(step->stream(), step->upload(arena, problem.scalars), Fr::one(), 0, view);
  const MsmShape shape{.points = kPoints, .longest_run = kPoints, .window_bits = 7, .share = 0.5};
  for (const int64_t bands : {1, 2, 5, 16}) {
    device->tune({.affine_rounds = bands % 2,
                  .bands = bands,
                  .xyzz_blocks = 2 + (bands % 3),
                  .msm_streams = bands > 2 ? 2 : 1});
    ASSERT_EQ(plan_bands(shape, arena.left(), device->traits(), device->tuning()).bands.size(),
              bands);
    EXPECT_TRUE(sum_in_bands(*step, shape, run, view, arena) == problem.sum) << bands;
  }
}

// One bucket in each window gets every point, from more than one tile.
TEST_F(MsmKernels, AllScalarsAreEqual) {
  const std::vector<G1Affine> bases = multiples(SortPlan::kTilePoints * 5 / 4);
  toy::Random random(1);
  for (const Fr& value : {Fr(), Fr::one(), -Fr(0x1234567890), toy::random_fr(random)}) {
    const std::vector<Fr> scalars(bases.size(), value);
    const bool is_long = value.to_limbs()[1] != 0 && (-value).to_limbs()[1] != 0;
    for (const int64_t affine : {0, 1}) {
      const Tuning tuning{.window_h = 7, .affine_rounds = affine, .merge_equal = is_long ? 1 : 0};
      EXPECT_TRUE(sums<Group1>(bases, scalars, tuning)[0] == sum_of_multiples(scalars));
    }
  }
}

// One window, in three long tiles. Most scalars are small, so one coarse bin gets more entries than
// shared memory holds.
TEST_F(MsmKernels, TilesAreJoinedWhereThereAreManyBins) {
  constexpr uint32_t kPoints = (2 * SortPlan::kLongTilePoints) + 77;
  const std::vector<G1Affine> few = multiples(101);
  std::vector<G1Affine> bases(kPoints);
  std::vector<Fr> scalars(kPoints);
  toy::Random random(4);
  Fr exponent;
  for (size_t i = 0; i < kPoints; ++i) {
    bases[i] = few[i % few.size()];
    if (i % 40 == 0) scalars[i] = Fr(random() % 100);
    if (i % 901 == 0 || (i + 1) % SortPlan::kLongTilePoints < 2)
      scalars[i] = Fr(random() % 65536) - Fr(32768);
    exponent += scalars[i] * Fr((i % few.size()) + 1);
  }
  Arena arena = device->scratch(4 * scratch_bytes, 4 * scratch_bytes);
  const cuda::Run run{reinterpret_cast<std::byte*>(step->upload(arena, bases)), 0, kPoints};
  const ScalarsView view{arena.take<uint32_t>(ScalarsView::words_for(kPoints)), kPoints};
  enqueue_scalars(step->stream(), step->upload(arena, scalars), Fr::one(), 0, view);
  const MsmPlan plan{.point_bytes = sizeof(G1Affine),
                     .pass_points = kPoints,
                     .sort = {BucketLayout::single(15), 13, 64},
                     .threads = 1024};
  ASSERT_TRUE(plan.sort.joins_tiles());
  Msm<Group1> msm(*step, step->stream(), plan, arena);
  msm.add_scaled(run, view);
  EXPECT_TRUE(msm.sums()[0] == G1::generator() * exponent);
}

// The sets draw on the same few values, or on so many that not all repeats find room.
TEST_F(MsmKernels, EachSetMergesItsOwnRepeats) {
  constexpr size_t kPoints = 200;
  const std::vector<G1Affine> bases = multiples(kPoints);
  toy::Random random(2);
  std::vector<Fr> values(kPoints / 2);
  for (Fr& value : values) value = toy::random_fr(random);
  std::vector<Fr> scalars;
  for (const size_t distinct : {size_t{3}, values.size(), size_t{7}}) {
    for (size_t i = 0; i < kPoints; ++i) scalars.push_back(values[random() % distinct]);
  }
  for (const int64_t affine : {0, 1}) {
    const auto found =
        sums<Group1>(bases, scalars, {.window_h = 6, .affine_rounds = affine, .merge_equal = 1});
    ASSERT_EQ(found.size(), 3U);
    for (size_t set = 0; set < found.size(); ++set) {
      EXPECT_TRUE(found[set] == sum_of_multiples({&scalars[set * kPoints], kPoints})) << set;
    }
  }
}

// All points are the identity but a few, around byte 2^32 of one pass and at both ends.
TEST_F(MsmKernels, PointsLiePastFourGiB) {
  constexpr uint32_t kEdge = (uint64_t{1} << 32) / sizeof(G1Affine);
  constexpr uint32_t kPoints = kEdge + 5;
  constexpr uint64_t kBytes = uint64_t{14} << 30;
  if (device_memory().free_bytes < kBytes + (1 << 30)) GTEST_SKIP() << "needs 15 GiB on the card";
  Arena arena = device->scratch(kBytes, kBytes);
  auto* points = arena.take<G1Affine>(kPoints);
  auto* values = arena.take<Fr>(kPoints);
  const ScalarsView view{arena.take<uint32_t>(ScalarsView::words_for(kPoints)), kPoints};
  step->stream().clear(points, sizeof(G1Affine) * kPoints);
  step->stream().clear(values, sizeof(Fr) * kPoints);

  const std::array<uint32_t, 5> places = {0, kEdge - 1, kEdge, kEdge + 1, kPoints - 1};
  const std::vector<G1Affine> bases = multiples(places.size());
  toy::Random random(3);
  std::vector<Fr> scalars;
  for (size_t i = 0; i < places.size(); ++i) {
    scalars.push_back(toy::random_fr(random));
    step->upload(points + places[i], &bases[i], sizeof(G1Affine));
    step->upload(values + places[i], &scalars[i], sizeof(Fr));
  }
  enqueue_scalars(step->stream(), values, Fr::one(), 0, view);
  for (const int64_t affine : {0, 1}) {
    device->tune({.affine_rounds = affine, .pass_entries = 1 << 30});
    Msm<Group1> msm(*step, {.points = kPoints, .longest_run = kPoints, .window_bits = 20}, arena);
    ASSERT_EQ(msm.plan().pass_points, kPoints);
    msm.add_scaled({reinterpret_cast<std::byte*>(points), 0, kPoints}, view);
    EXPECT_TRUE(msm.sums()[0] == sum_of_multiples(scalars));
  }
}

}  // namespace
}  // namespace filprove::cuda
