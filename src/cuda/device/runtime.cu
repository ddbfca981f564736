#include "cuda/device/runtime.h"

#include <cub/device/device_scan.cuh>
#include <format>

#include "base/cause.h"
#include "base/error.h"
#include "cuda/device/card_info.h"
#include "cuda/device/profiles.h"

// A build that runs one architecture's code path on another says so.
#ifndef FILPROVE_RUNS_ON
#define FILPROVE_RUNS_ON __CUDA_ARCH_LIST__
#endif

namespace filprove::cuda {
namespace {

void check(cudaError_t status, const char* doing) {
  if (status == cudaSuccess) return;
  cudaGetLastError();
  const bool is_full = status == cudaErrorMemoryAllocation;
  fail(is_full ? Fault::kResource : Fault::kDevice, is_full ? Cause::kCardTaken : Cause::kOther,
       "the GPU failed ", doing, ": ", cudaGetErrorString(status), " (", cudaGetErrorName(status),
       ")");
}

// For calls whose refusal leaves the device usable.
bool granted(cudaError_t status) {
  if (status != cudaSuccess) cudaGetLastError();
  return status == cudaSuccess;
}

int attribute(cudaDeviceAttr which) {
  int ordinal = 0;
  int value = 0;
  check(cudaGetDevice(&ordinal), "to describe itself");
  check(cudaDeviceGetAttribute(&value, which, ordinal), "to describe itself");
  return value;
}

cudaEvent_t event_of(const Handle& handle) { return static_cast<cudaEvent_t>(handle.get()); }
cudaStream_t stream_of(const Handle& handle) { return static_cast<cudaStream_t>(handle.get()); }

Handle new_stream(bool urgent) {
  int least = 0;
  int greatest = 0;
  cudaStream_t stream = nullptr;
  check(cudaDeviceGetStreamPriorityRange(&least, &greatest), "to make a stream");
  check(cudaStreamCreateWithPriority(&stream, cudaStreamNonBlocking, urgent ? greatest : least),
        "to make a stream");
  return {stream, [](void* old) { cudaStreamDestroy(static_cast<cudaStream_t>(old)); }};
}

std::string version_text(int version) { return concat(version / 1000, ".", version % 1000 / 10); }

// Code for a capability also runs on later ones with the same major number.
std::string problem_with(const Card& card) {
  std::string built;
  for (const int architecture : {FILPROVE_RUNS_ON}) {
    const int capability = architecture / 10;
    if (capability / 10 == card.capability / 10 && capability <= card.capability) return "";
    built += concat(built.empty() ? "" : ", ", "sm_", capability);
  }
  return concat("GPU ", card.ordinal, " (", card.name, ", sm_", card.capability,
                ") is not supported: this build has code for ", built);
}

std::string pci_address_of(const cudaDeviceProp& card) {
  return std::format("{:08X}:{:02X}:{:02X}.0", card.pciDomainID, card.pciBusID, card.pciDeviceID);
}

std::string uuid_of(const cudaDeviceProp& card) {
  std::string text = "GPU";
  for (int i = 0; i < 16; ++i) {
    if (i == 0 || i == 4 || i == 6 || i == 8 || i == 10) text += '-';
    text += std::format("{:02x}", static_cast<uint8_t>(card.uuid.bytes[i]));
  }
  return text;
}

void apply_profile(Card& card) {
  try {
    const CardProfile* profile = active_profile();
    if (profile == nullptr) return;
    card.name += concat(" as ", profile->name);
    card.total_bytes = std::min(card.total_bytes, profile->total_bytes);
  } catch (const Error& error) {
    card.problem = error.what();
  }
}

void set_attribute(const KernelShape& kernel, cudaFuncAttribute which, size_t value) {
  check(cudaFuncSetAttribute(kernel.function, which, static_cast<int>(value)), "to start a kernel");
}

// What a block can ask for at its launch. CUB's scans keep a little of their own.
uint32_t most_shared_bytes() { return attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin) - 1024; }

}  // namespace

Survey survey() {
  Survey found;
  int driver = 0;
  found.has_driver = granted(cudaDriverGetVersion(&driver)) && driver > 0;
  if (!found.has_driver) {
    found.problem = "no NVIDIA driver is installed";
    return found;
  }
  found.driver = version_text(driver);
  int count = 0;
  if (const cudaError_t status = cudaGetDeviceCount(&count); !granted(status)) {
    found.problem = status == cudaErrorInsufficientDriver
                        ? concat("the NVIDIA driver is too old: it supports CUDA ", found.driver,
                                 ", and this build needs ", CUDART_VERSION / 1000, ".0 (driver ",
                                 CUDART_VERSION >= 13000 ? 580 : 525, " or later)")
                        : concat("the NVIDIA driver offers no GPU: ", cudaGetErrorString(status));
    return found;
  }
  for (int ordinal = 0; ordinal < count; ++ordinal) {
    cudaDeviceProp properties{};
    const cudaError_t status = cudaGetDeviceProperties(&properties, ordinal);
    Card card{ordinal,
              properties.name,
              properties.totalGlobalMem,
              (10 * properties.major) + properties.minor,
              "",
              pci_address_of(properties),
              uuid_of(properties)};
    card.problem = granted(status)
                       ? problem_with(card)
                       : concat("GPU ", ordinal, " does not answer: ", cudaGetErrorString(status));
    apply_profile(card);
    found.cards.push_back(card);
  }
  return found;
}

void select_device(int ordinal) { check(cudaSetDevice(ordinal), "to start"); }

Traits device_traits() {
  const double transfers = 2e3 * attribute(cudaDevAttrMemoryClockRate);
  Traits traits{static_cast<uint32_t>(attribute(cudaDevAttrMultiProcessorCount)),
                1e3 * attribute(cudaDevAttrClockRate),
                transfers * attribute(cudaDevAttrGlobalMemoryBusWidth) / 8,
                static_cast<uint32_t>(attribute(cudaDevAttrMaxThreadsPerMultiProcessor)),
                most_shared_bytes()};
  if (const CardProfile* profile = active_profile()) {
    traits.bytes_per_second = profile->bytes_per_second * traits.multiprocessors *
                              traits.cycles_per_second /
                              (profile->multiprocessors * profile->cycles_per_second);
    traits.block_shared_bytes =
        std::min(traits.block_shared_bytes, profile->traits().block_shared_bytes);
  }
  return traits;
}

MemoryState device_memory() {
  MemoryState state;
  check(cudaMemGetInfo(&state.free_bytes, &state.total_bytes), "to report its memory");
  if (const CardProfile* profile = active_profile()) {
    const uint64_t hidden = state.total_bytes - std::min(state.total_bytes, profile->total_bytes);
    state = {state.free_bytes - std::min(state.free_bytes, hidden), state.total_bytes - hidden};
  }
  return state;
}

void* device_allocate(size_t bytes) {
  void* pointer = nullptr;
  const cudaError_t status = cudaMalloc(&pointer, bytes);
  if (!granted(status) && status != cudaErrorMemoryAllocation) check(status, "to allocate memory");
  return pointer;
}

void device_free(int ordinal, void* pointer) noexcept {
  if (granted(cudaSetDevice(ordinal))) granted(cudaFree(pointer));
}

bool pin_pages(void* pages, size_t bytes) {
  return granted(cudaHostRegister(pages, bytes, cudaHostRegisterPortable | cudaHostRegisterMapped));
}

bool unpin_pages(int ordinal, void* pages) noexcept {
  return granted(cudaSetDevice(ordinal)) && granted(cudaHostUnregister(pages));
}

void* device_address(void* pages) {
  void* address = nullptr;
  check(cudaHostGetDevicePointer(&address, pages, 0), "to reach host memory");
  return address;
}

bool Event::happened() const {
  const cudaError_t status = cudaEventQuery(event_of(handle_));
  if (status != cudaErrorNotReady) check(status, "while working");
  return status == cudaSuccess;
}

void Event::wait() const { check(cudaEventSynchronize(event_of(handle_)), "while working"); }

std::chrono::nanoseconds Event::since(const Event& earlier) const {
  float milliseconds = 0;
  check(cudaEventElapsedTime(&milliseconds, event_of(earlier.handle_), event_of(handle_)),
        "to time its work");
  return std::chrono::nanoseconds(static_cast<int64_t>(1e6 * milliseconds));
}

Stream::Stream(bool urgent) : handle_(new_stream(urgent)) {}

Event Stream::mark() {
  cudaEvent_t event = nullptr;
  check(cudaEventCreateWithFlags(&event, cudaEventBlockingSync), "to make an event");
  Event owner({event, [](void* old) { cudaEventDestroy(static_cast<cudaEvent_t>(old)); }});
  check(cudaEventRecord(event, stream_of(handle_)), "while working");
  return owner;
}

void Stream::wait_for(const Event& event) {
  check(cudaStreamWaitEvent(stream_of(handle_), event_of(event.handle_)), "while working");
}

void Stream::finish() noexcept { granted(cudaStreamSynchronize(stream_of(handle_))); }

void Stream::copy(void* to, const void* from, size_t bytes) {
  check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream_of(handle_)), "to copy");
}

void Stream::clear(void* to, size_t bytes) {
  check(cudaMemsetAsync(to, 0, bytes, stream_of(handle_)), "to clear memory");
}

void Stream::exclusive_sum(uint32_t* values, uint32_t count, void* scratch) {
  size_t bytes = scratch_bytes(count);
  check(cub::DeviceScan::ExclusiveSum(scratch, bytes, values, count, stream_of(handle_)), "to sum");
}

uint32_t blocks_that_fit(const KernelShape& kernel) {
  int blocks = 0;
  check(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, kernel.function, kernel.threads,
                                                      kernel.shared_bytes),
        "to describe itself");
  const CardProfile* profile = active_profile();
  if (profile == nullptr) return blocks;
  return std::min<uint32_t>(blocks, profile->blocks_that_fit(kernel.threads, kernel.shared_bytes));
}

size_t prepare_launch(const KernelShape& kernel, uint32_t most_blocks) {
  constexpr size_t kWithoutAsking = 48 << 10;
  constexpr size_t kTooLittleToMatter = 16 << 10;
  const CardProfile* profile =
      kernel.shared_bytes >= kTooLittleToMatter ? active_profile() : nullptr;
  if (kernel.shared_bytes > kWithoutAsking || profile != nullptr) {
    set_attribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, most_shared_bytes());
  }
  if (most_blocks == 0 && profile == nullptr) return kernel.shared_bytes;

  const size_t all = attribute(cudaDevAttrMaxSharedMemoryPerMultiprocessor);
  const size_t reserved = attribute(cudaDevAttrReservedSharedMemoryPerBlock);
  if (profile == nullptr) {
    const size_t wanted = most_blocks * (kernel.shared_bytes + reserved);
    set_attribute(kernel, cudaFuncAttributePreferredSharedMemoryCarveout,
                  std::min<size_t>(100, ((100 * wanted) + all - 1) / all));
    return kernel.shared_bytes;
  }
  // The blocks share what this card has beyond the profile's, so that no more of them fit, and the
  // L1 cache is as small as there.
  const uint32_t blocks = std::min(blocks_that_fit(kernel), most_blocks > 0 ? most_blocks : ~0U);
  if (blocks == 0) fail(Fault::kDevice, "a kernel does not fit on an ", profile->name);
  const size_t excess = all - std::min<size_t>(all, profile->shared_bytes + (blocks * reserved));
  return std::min<size_t>(kernel.shared_bytes + (excess / blocks / 1024 * 1024),
                          most_shared_bytes());
}

void check_launch() { check(cudaGetLastError(), "to start a kernel"); }

}  // namespace filprove::cuda
