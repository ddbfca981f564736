// A stand-in for the driver's library, with one card. It is shared while $FAKE_NVML_BUSY is set.
#include <nvml.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>

namespace {

constexpr unsigned kNeighbour = 1'000'000'000;

bool is_busy() { return std::getenv("FAKE_NVML_BUSY") != nullptr; }

template <class Value>
nvmlReturn_t answer(Value* out, auto value) {
  *out = value;
  return NVML_SUCCESS;
}

}  // namespace

nvmlReturn_t nvmlInit_v2() { return NVML_SUCCESS; }

nvmlReturn_t nvmlSystemGetDriverVersion(char* version, unsigned length) {
  std::strncpy(version, "580.1", length);
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetHandleByPciBusId_v2(const char* address, nvmlDevice_t* card) {
  return std::strcmp(address, "00000000:17:00.0") == 0 ? answer(card, nullptr)
                                                       : NVML_ERROR_NOT_FOUND;
}

nvmlReturn_t nvmlDeviceGetClockInfo(nvmlDevice_t /*card*/, nvmlClockType_t type, unsigned* clock) {
  return answer(clock, type != NVML_CLOCK_SM ? 1 : is_busy() ? 1200 : 1980);
}

nvmlReturn_t nvmlDeviceGetCurrPcieLinkWidth(nvmlDevice_t /*card*/, unsigned* width) {
  return answer(width, is_busy() ? 4 : 16);
}

nvmlReturn_t nvmlDeviceGetCurrPcieLinkGeneration(nvmlDevice_t /*card*/, unsigned* /*generation*/) {
  return NVML_ERROR_NOT_SUPPORTED;
}

nvmlReturn_t nvmlDeviceGetCurrentClocksEventReasons(nvmlDevice_t /*card*/,
                                                    unsigned long long* reasons) {
  return answer(reasons,
                is_busy() ? nvmlClocksEventReasonSwThermalSlowdown : nvmlClocksEventReasonGpuIdle);
}

nvmlReturn_t nvmlDeviceGetComputeRunningProcesses_v3(nvmlDevice_t /*card*/, unsigned* count,
                                                     nvmlProcessInfo_t* programs) {
  programs[0].pid = getpid();
  programs[1].pid = kNeighbour;
  return answer(count, is_busy() ? 2 : 1);
}

nvmlReturn_t nvmlDeviceGetProcessUtilization(nvmlDevice_t /*card*/,
                                             nvmlProcessUtilizationSample_t* samples,
                                             unsigned* count, unsigned long long /*since*/) {
  samples[0] = {.pid = static_cast<unsigned>(getpid()), .smUtil = 40};
  samples[1] = {.pid = kNeighbour, .smUtil = 55};
  return answer(count, 2);
}
