#include "engine/devices.h"

#include <absl/strings/ascii.h>

#include <algorithm>

#include "base/bytes.h"
#include "base/log.h"
#include "cpu/backend.h"

namespace filprove::engine {
namespace {

// Below this, an urgent worker would take too much of the limit from the main one.
constexpr uint64_t kMinLimitForTwoWorkers = 4 * cuda::kUrgentLimitBytes;

// nvidia-smi gives a PCI address's domain eight digits, and lspci four or none.
bool has_name(const cuda::Card& card, const std::string& written) {
  const std::string name = absl::AsciiStrToLower(written);
  if (name.starts_with("gpu-")) return absl::AsciiStrToLower(card.uuid).starts_with(name);
  const std::string address = absl::AsciiStrToLower(card.pci_address);
  return address == name || address == "0000" + name || address == "00000000:" + name;
}

int ordinal_of(const std::string& name, const cuda::Survey& survey) {
  const auto is_it = [&](const cuda::Card& card) { return has_name(card, name); };
  const auto matches = std::ranges::count_if(survey.cards, is_it);
  if (matches == 1) return std::ranges::find_if(survey.cards, is_it)->ordinal;
  std::string known;
  for (const cuda::Card& card : survey.cards) {
    known += concat("; GPU ", card.ordinal, " is ", card.pci_address, " and ", card.uuid);
  }
  fail(Fault::kUsage, matches == 0 ? "no GPU" : "more than one GPU", " is called '", name, "'",
       known);
}

std::vector<cuda::Card> asked_for(const DeviceSettings& settings, const cuda::Survey& survey) {
  std::vector<int> ordinals = settings.ordinals;
  for (const std::string& name : settings.names) ordinals.push_back(ordinal_of(name, survey));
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

Device open_card(const cuda::Options& card) {
  const uint64_t urgent = card.limit_bytes < kMinLimitForTwoWorkers ? 0 : cuda::kUrgentLimitBytes;
  cuda::Options options = card;
  options.limit_bytes -= urgent;
  Device device{cuda::open_backend(options)};
  options.limit_bytes = urgent;
  options.urgent = true;
  if (urgent > 0) device.urgent = cuda::open_backend(options);
  return device;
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
  const bool wants_all = settings.ordinals.empty() && settings.names.empty();
  if (survey.cards.empty()) {
    if (settings.backend == BackendChoice::kCuda || !wants_all || survey.has_driver) {
      fail(Fault::kDevice,
           "no GPU can be used (--backend cpu proves without one): ", survey.problem);
    }
    log_info("the CPU proves", {{"reason", survey.problem}});
    return {};
  }
  std::vector<cuda::Options> chosen;
  for (const cuda::Card& card : wants_all ? all_usable(survey) : asked_for(settings, survey)) {
    // A limit that was meant for a larger card must not take all of this one.
    const bool has_limit = settings.vram_limit && *settings.vram_limit <= card.total_bytes;
    uint64_t limit = has_limit ? *settings.vram_limit : default_vram_limit(card.total_bytes);
    if (settings.vram_free) {
      const uint64_t rest = card.total_bytes - std::min(card.total_bytes, *settings.vram_free);
      limit = has_limit ? std::min(limit, rest) : rest;
    }
    chosen.push_back({card.ordinal, limit, false, settings.tuning_folder, settings.build});
  }
  return chosen;
}

std::vector<Device> open_cards(std::span<const cuda::Options> chosen, const cuda::Survey& survey,
                               const std::function<Device(const cuda::Options&)>& open) {
  std::vector<Device> devices;
  for (const cuda::Options& options : chosen) {
    cuda::Card card = *std::ranges::find(survey.cards, options.ordinal, &cuda::Card::ordinal);
    try {
      devices.emplace_back(open(options)).card = card;
    } catch (const Error& error) {
      card.problem = error.what();
      devices.push_back({.card = card, .open = [open, options] { return open(options); }});
    }
  }
  if (!devices.empty() && std::ranges::all_of(devices, [](auto& device) { return !device.main; })) {
    fail(Fault::kDevice, "no GPU can be opened: GPU ", devices.front().card.ordinal, ": ",
         devices.front().card.problem);
  }
  for (const Device& device : devices) {
    if (device.main) continue;
    log_warn("a GPU cannot be opened, so it is left out and tried again",
             {{"ordinal", device.card.ordinal}, {"reason", device.card.problem}});
  }
  return devices;
}

std::vector<Device> open_devices(const DeviceSettings& settings) {
  std::vector<Device> devices;
  if (settings.backend != BackendChoice::kCpu) {
    const cuda::Survey survey = cuda::survey();
    devices = open_cards(choose_cards(settings, survey), survey, open_card);
  }
  if (devices.empty()) devices.emplace_back(cpu::open_backend(), cpu::open_backend());
  return devices;
}

std::unique_ptr<groth16::Backend> open_first_backend(const DeviceSettings& settings) {
  const std::vector<cuda::Options> cards = find_cards(settings);
  return cards.empty() ? cpu::open_backend() : cuda::open_backend(cards.front());
}

}  // namespace filprove::engine
