#include "engine/devices.h"

#include <algorithm>

#include "base/bytes.h"
#include "base/log.h"
#include "cpu/backend.h"

namespace filprove::engine {
namespace {

// Below this, an urgent lane would take too much of the limit from the main one.
constexpr uint64_t kLeastLimitForTwoLanes = 4 * cuda::kUrgentLimitBytes;

std::vector<cuda::Card> asked_for(const std::vector<int>& ordinals, const cuda::Survey& survey) {
  std::vector<cuda::Card> cards;
  for (const int ordinal : ordinals) {
    const auto card = std::ranges::find(survey.cards, ordinal, &cuda::Card::ordinal);
    if (card == survey.cards.end()) {
      fail(Fault::kUsage, "there is no GPU ", ordinal, ": this host has ", survey.cards.size(),
           ", numbered from 0");
    }
    if (std::ranges::count(ordinals, ordinal) > 1) {
      fail(Fault::kUsage, "GPU ", ordinal, " is listed twice");
    }
    if (!card->problem.empty()) fail(Fault::kDevice, "GPU ", ordinal, ": ", card->problem);
    cards.push_back(*card);
  }
  return cards;
}

std::vector<cuda::Card> all_usable(const cuda::Survey& survey) {
  std::vector<cuda::Card> cards;
  for (const cuda::Card& card : survey.cards) {
    if (card.problem.empty()) {
      cards.push_back(card);
    } else {
      log_warn("a GPU is left out", {{"ordinal", card.ordinal}, {"reason", card.problem}});
    }
  }
  if (cards.empty()) {
    fail(Fault::kDevice,
         "no GPU can be used (--backend cpu proves without one): ", survey.cards.front().problem);
  }
  return cards;
}

std::vector<cuda::Options> find_cards(const DeviceSettings& settings) {
  if (settings.backend == BackendChoice::kCpu) return {};
  return choose_cards(settings, cuda::survey());
}

}  // namespace

BackendChoice parse_backend(std::string_view name) {
  if (name == "auto") return BackendChoice::kAuto;
  if (name == "cuda") return BackendChoice::kCuda;
  if (name == "cpu") return BackendChoice::kCpu;
  fail(Fault::kUsage, "the back end must be auto, cuda or cpu, not '", name, "'");
}

uint64_t default_vram_limit(uint64_t total_bytes) {
  return total_bytes - std::min(total_bytes, std::clamp(total_bytes / 10, kGiB, 4 * kGiB));
}

std::vector<cuda::Options> choose_cards(const DeviceSettings& settings,
                                        const cuda::Survey& survey) {
  if (settings.backend == BackendChoice::kCpu) return {};
  if (survey.cards.empty()) {
    if (settings.backend == BackendChoice::kCuda || !settings.ordinals.empty() ||
        survey.has_driver) {
      fail(Fault::kDevice,
           "no GPU can be used (--backend cpu proves without one): ", survey.problem);
    }
    log_info("the CPU proves", {{"reason", survey.problem}});
    return {};
  }
  std::vector<cuda::Options> chosen;
  for (const cuda::Card& card :
       settings.ordinals.empty() ? all_usable(survey) : asked_for(settings.ordinals, survey)) {
    const uint64_t limit = settings.vram_limit.value_or(default_vram_limit(card.total_bytes));
    chosen.push_back({card.ordinal, std::min(limit, card.total_bytes)});
  }
  return chosen;
}

std::vector<Device> open_devices(const DeviceSettings& settings) {
  std::vector<Device> devices;
  for (const cuda::Options& card : find_cards(settings)) {
    const uint64_t urgent = card.limit_bytes < kLeastLimitForTwoLanes ? 0 : cuda::kUrgentLimitBytes;
    Device device{cuda::open_backend({card.ordinal, card.limit_bytes - urgent})};
    if (urgent > 0) device.urgent = cuda::open_backend({card.ordinal, urgent, true});
    devices.push_back(std::move(device));
  }
  if (devices.empty()) devices.emplace_back(cpu::open_backend(), cpu::open_backend());
  return devices;
}

std::unique_ptr<groth16::Backend> open_first_backend(const DeviceSettings& settings) {
  const std::vector<cuda::Options> cards = find_cards(settings);
  return cards.empty() ? cpu::open_backend() : cuda::open_backend(cards.front());
}

}  // namespace filprove::engine
