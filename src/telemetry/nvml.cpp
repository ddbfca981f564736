#include "telemetry/nvml.h"

#include <dlfcn.h>
#include <nvml.h>
#include <unistd.h>

#include <algorithm>
#include <span>

#include "base/error.h"

// Calls a function of nvml.h in the loaded library, and tells whether that succeeded.
#define FILPROVE_NVML(function, ...) call<decltype(function)>(#function __VA_OPT__(, ) __VA_ARGS__)

namespace filprove::telemetry {

struct Nvml::Library {
  template <class Function, class... Arguments>
  bool call(const char* name, Arguments... arguments) const {
    auto* function = reinterpret_cast<Function*>(dlsym(handle, name));
    return function != nullptr && function(arguments...) == NVML_SUCCESS;
  }

  void read_speed(nvmlDevice_t card, Numbers& found) const {
    unsigned value = 0;
    if (FILPROVE_NVML(nvmlDeviceGetClockInfo, card, NVML_CLOCK_SM, &value)) {
      found[condition::kClock] = value;
    }
    if (FILPROVE_NVML(nvmlDeviceGetCurrPcieLinkWidth, card, &value)) {
      found[condition::kLinkWidth] = value;
    }
    if (FILPROVE_NVML(nvmlDeviceGetCurrPcieLinkGeneration, card, &value)) {
      found[condition::kLinkGeneration] = value;
    }
    constexpr auto kPower =
        nvmlClocksEventReasonSwPowerCap | nvmlClocksThrottleReasonHwPowerBrakeSlowdown;
    constexpr auto kHeat =
        nvmlClocksEventReasonSwThermalSlowdown | nvmlClocksThrottleReasonHwThermalSlowdown;
    // Drivers before 535 have the function only under its second name.
    using Reasons = decltype(nvmlDeviceGetCurrentClocksEventReasons);
    unsigned long long reasons = 0;
    if (FILPROVE_NVML(nvmlDeviceGetCurrentClocksEventReasons, card, &reasons) ||
        call<Reasons>("nvmlDeviceGetCurrentClocksThrottleReasons", card, &reasons)) {
      found[condition::kPowerThrottle] = (reasons & kPower) != 0 ? 1 : 0;
      found[condition::kHeatThrottle] = (reasons & kHeat) != 0 ? 1 : 0;
    }
  }

  void read_users(nvmlDevice_t card, Numbers& found) const {
    constexpr unsigned kMaxPrograms = 128;
    nvmlMemory_t memory{};
    if (FILPROVE_NVML(nvmlDeviceGetMemoryInfo, card, &memory)) {
      found[condition::kCardMemory] = static_cast<double>(memory.used);
    }
    std::array<nvmlProcessInfo_t, kMaxPrograms> programs{};
    unsigned count = kMaxPrograms;
    if (!FILPROVE_NVML(nvmlDeviceGetComputeRunningProcesses_v3, card, &count, programs.data()))
      return;
    // In a container the driver's process ids are not ours, so we are whichever one of them.
    found[condition::kOtherPrograms] = std::max(count, 1U) - 1;
    const auto self = static_cast<unsigned>(getpid());
    if (std::ranges::count(std::span(programs).first(count), self, &nvmlProcessInfo_t::pid) != 1)
      return;

    found[condition::kOthersLoad] = 0;
    if (count == 1) return;
    std::array<nvmlProcessUtilizationSample_t, kMaxPrograms> samples{};
    count = kMaxPrograms;
    const auto since = (wall_now() - std::chrono::seconds(1)).time_since_epoch().count();
    if (!FILPROVE_NVML(nvmlDeviceGetProcessUtilization, card, samples.data(), &count, since))
      return;
    std::map<unsigned, unsigned> percents;
    for (const auto& sample : std::span(samples).first(count)) percents[sample.pid] = sample.smUtil;
    percents.erase(self);
    double load = 0;
    for (const auto& [program, percent] : percents) load += percent / 100.0;
    found[condition::kOthersLoad] = std::min(load, 1.0);
  }

  void* handle = nullptr;  // never closed: the library leaves threads behind
};

Nvml::Nvml(const std::string& library) : library_(std::make_unique<Library>()) {
  library_->handle = dlopen(library.c_str(), RTLD_NOW);
  if (library_->handle == nullptr) fail(Fault::kMachine, dlerror());
  if (!library_->FILPROVE_NVML(nvmlInit_v2)) fail(Fault::kMachine, library, " does not start");
}

Nvml::~Nvml() { library_->FILPROVE_NVML(nvmlShutdown); }

std::string Nvml::driver_version() const {
  std::array<char, NVML_SYSTEM_DRIVER_VERSION_BUFFER_SIZE> text{};
  library_->FILPROVE_NVML(nvmlSystemGetDriverVersion, text.data(), text.size() - 1);
  return text.data();
}

Numbers Nvml::read(const std::string& pci_address) const {
  Numbers found;
  nvmlDevice_t card = nullptr;
  if (library_->FILPROVE_NVML(nvmlDeviceGetHandleByPciBusId_v2, pci_address.c_str(), &card)) {
    library_->read_speed(card, found);
    library_->read_users(card, found);
  }
  return found;
}

}  // namespace filprove::telemetry
