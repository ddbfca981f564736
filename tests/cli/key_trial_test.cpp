#include "cli/key_trial.h"

#include <gmock/gmock.h>

namespace filprove::cli {
namespace {

using engine::BackendChoice;
using engine::DeviceSettings;
using testing::ElementsAre;
using testing::Field;

TEST(KeyTrial, TakesTheFirstChosenCardOfEachModel) {
  const cuda::Survey survey{.cards = {{0, "RTX 3080", 10},
                                      {1, "RTX 3080", 10},
                                      {2, "A40", 48},
                                      {3, "RTX 3080", 10},
                                      {4, "RTX 3080", 12},
                                      {5, "A40", 48}}};
  std::vector<DeviceSettings> chosen;
  for (const int ordinal : {1, 2, 3, 4, 5}) chosen.push_back({BackendChoice::kCuda, {ordinal}});
  const auto card = [](int number) {
    return Field(&DeviceSettings::ordinals, ElementsAre(number));
  };
  EXPECT_THAT(one_of_each_model(chosen, survey), ElementsAre(card(1), card(2), card(4)));
  EXPECT_EQ(one_of_each_model({{BackendChoice::kCpu}}, survey).size(), 1);
}

}  // namespace
}  // namespace filprove::cli
