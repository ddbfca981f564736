#include "engine/memory/host_needs.h"

#include <algorithm>

#include "base/bytes.h"

namespace filprove::engine {
namespace {

uint64_t less(uint64_t a, uint64_t b) { return a - std::min(a, b); }

uint64_t off_device_bytes(const r1cs::Circuit& circuit, const DeviceNeeds& on) {
  uint64_t key_bytes = 0;
  for (const groth16::Query query : groth16::kProvingQueries) {
    key_bytes += groth16::point_bytes(query) * groth16::query_size(circuit, query);
  }
  if (!on.device.is_gpu) return key_bytes;
  // A sealing key's points go ahead of all scratch but the least and the buffers for streaming.
  constexpr uint64_t kStreamingBytes = kGiB;
  const uint64_t beside_ideal = less(on.needs.ideal.device_bytes, on.device.limit_bytes);
  const uint64_t beside_least =
      less(key_bytes + on.needs.least.device_bytes + kStreamingBytes, on.device.limit_bytes);
  return std::min(
      {key_bytes, beside_ideal, groth16::is_mostly_bits(circuit) ? beside_least : key_bytes});
}

}  // namespace

HostNeeds HostNeeds::of(const r1cs::Circuit& circuit, uint32_t partitions,
                        std::span<const DeviceNeeds> devices) {
  HostNeeds total{.job_bytes = partitions * r1cs::Witness::bytes(circuit)};
  for (const DeviceNeeds& on : devices) {
    total.job_bytes += on.needs.least.host_bytes;
    total.key_bytes = std::max(total.key_bytes, off_device_bytes(circuit, on));
  }
  return total;
}

}  // namespace filprove::engine
