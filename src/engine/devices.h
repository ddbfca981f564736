// Choosing and opening the processors that prove.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "cuda/backend.h"
#include "groth16/backend.h"

namespace filprove::engine {

enum class BackendChoice : uint8_t { kAuto, kCuda, kCpu };

// From "auto", "cuda" or "cpu". Throws kUsage.
BackendChoice parse_backend(std::string_view name);

struct DeviceSettings {
  BackendChoice backend = BackendChoice::kAuto;
  std::vector<int> ordinals;            // with `names`; both empty for every card
  std::optional<uint64_t> vram_limit;   // on each card; unset, see default_vram_limit
  std::vector<std::string> names;       // PCI addresses and UUIDs, or a UUID's first digits
  std::optional<uint64_t> vram_free;    // to leave on each card, whatever its size
  std::filesystem::path tuning_folder;  // as in cuda::Options
  std::string build;
};

// All of the card but a tenth, which is at least 1 GiB and at most 4 GiB.
uint64_t default_vram_limit(uint64_t total_bytes);

// The cards to use, each with all that we may take on it; none when the CPU is to prove. kAuto
// gives none only on a host without a card or driver: one whose cards are all unusable gets
// kDevice, with the reason. Unusable cards beside usable ones are left out with a warning, unless
// they were asked for.
std::vector<cuda::Options> choose_cards(const DeviceSettings& settings, const cuda::Survey& survey);

// One processor. WinningPoSt runs on `urgent`, which may be null, beside the work of `main`.
struct Device {
  std::unique_ptr<groth16::Backend> main;
  std::unique_ptr<groth16::Backend> urgent;
  cuda::Card card;  // blank for a CPU
  // For a card that could not be opened, and has no `main`: tries again, and throws if it fails.
  std::function<Device()> open;
};

// Gives each card that `open` fails on as a device to be tried again. Throws if it fails on all.
std::vector<Device> open_cards(std::span<const cuda::Options> chosen, const cuda::Survey& survey,
                               const std::function<Device(const cuda::Options&)>& open);

// For an engine. At least one is open.
std::vector<Device> open_devices(const DeviceSettings& settings);

// For making and deriving keys: the first of those devices, with the whole of its limit.
std::unique_ptr<groth16::Backend> open_first_backend(const DeviceSettings& settings);

}  // namespace filprove::engine
