// The eight methods of cuzk.v1.ProvingEngine.
#pragma once

#include <memory>

#include "engine/engine.h"
#include "frontends/cuzk/uploads.h"
#include "frontends/metrics.h"

namespace grpc {
class Service;
}

namespace filprove::frontends {

// The most fields in one request, list entries included. A full WindowPoSt has 2,349 entries.
inline constexpr size_t kMaxFields = 16384;

std::shared_ptr<grpc::Service> make_service(engine::Engine& engine, const Metrics& metrics,
                                            const Uploads& uploads, uint64_t max_message_bytes);

}  // namespace filprove::frontends
