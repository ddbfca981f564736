#include "cuda/backend.h"
#include "cuda/needs_card.h"
#include "cuda/tune/trials.h"
#include "support/toy_key.h"

namespace filprove::cuda {
namespace {

using testing::AllOf;
using testing::HasSubstr;

Options small_card() { return {.limit_bytes = uint64_t{2} << 30}; }

class Tune : public NeedsCard {};

// Stops at every hundredth checkpoint, which is several timings apart.
class Impatient : public Work {
 public:
  void checkpoint() override {
    if (++checkpoints_ % 100 == 0) fail(Fault::kCancelled, "a job has come");
  }

 private:
  int checkpoints_ = 0;
};

TEST_F(Tune, GoesOnAfterEachStopAndLeavesWhatWasAskedFor) {
  Device device(small_card());
  const groth16::Tuning asked{.window_h = 5, .ntt_slice = 7};
  device.tune(asked);
  Trials trials(device, 6);
  Impatient work;
  std::vector<groth16::Measurement> report;
  int stops = 0;
  for (; report.empty() && stops < 20; stops += report.empty() ? 1 : 0) {
    try {
      report = trials.run(work);
    } catch (const Error& error) {
      ASSERT_EQ(error.fault(), Fault::kCancelled);
      EXPECT_TRUE(device.tuning() == asked);
    }
  }
  EXPECT_GT(stops, 0);
  ASSERT_FALSE(report.empty());
  for (const groth16::Measurement& measured : report) {
    if (measured.is_chosen) {
      EXPECT_THAT(device.info().tuning, HasSubstr(measured.settings));
    }
  }
  EXPECT_THAT(device.info().tuning, AllOf(HasSubstr(kAffineCost), HasSubstr(kXyzzCost)));
  EXPECT_EQ(device.tuning().affine_batch, device.choices().at("affine_batch"));
  EXPECT_EQ(device.tuning().ntt_slice, 7);
  EXPECT_EQ(device.tuning().affine_rounds, groth16::Tuning::kAuto);
}

TEST_F(Tune, AFileHoldsOnlyIfItIsWholeAndForThisCardDriverAndBuild) {
  const toy::Folder folder;
  Options options = small_card();
  options.tuning_folder = folder / "tuning";
  options.build = "this";
  const auto found = [&] {
    const auto backend = open_backend(options);
    EXPECT_EQ(backend->is_measured(), !backend->info().tuning.empty());
    return backend->info().tuning;
  };
  EXPECT_EQ(found(), "");

  const TuningScope scope{survey().cards[0].name, survey().driver, "this"};
  const Choices choices{{"affine_batch", 16}, {kXyzzCost, 90}};
  const std::filesystem::path path = tuning_path(options.tuning_folder, scope);
  store_choices(options.tuning_folder, scope, choices);
  EXPECT_EQ(found(), "affine_batch=16 xyzz_cost=90");

  const std::string whole = read_file(path);
  std::vector<std::string> others = {"", whole.substr(0, whole.size() / 2), whole, whole};
  others[2][whole.find("=16") + 1] = '9';
  others[3][whole.find(" 1\n") + 1] = '2';
  for (const TuningScope& other : {TuningScope{"another", scope.driver, scope.build},
                                   {scope.card, "another", scope.build},
                                   {scope.card, scope.driver, "another"}}) {
    store_choices(folder / "other", other, choices);
    others.push_back(read_file(tuning_path(folder / "other", other)));
  }
  for (const std::string& text : others) {
    write_file(path, text);
    EXPECT_EQ(found(), "") << text;
  }
}

}  // namespace
}  // namespace filprove::cuda
