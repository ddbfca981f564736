// The eight methods of cuzk.v1.ProvingEngine.
#pragma once

#include <memory>

#include "engine/engine.h"
#include "frontends/cuzk/uploads.h"
#include "frontends/frontend.h"
#include "frontends/metrics.h"

namespace grpc {
class ServerBuilder;
}

namespace filprove::frontends {

// The most fields in one request, list entries included. A full WindowPoSt has 2,349 entries.
inline constexpr size_t kMaxFields = 16384;

// What it returns must outlive the server.
std::shared_ptr<void> add_service(grpc::ServerBuilder& builder, const FrontendContext& context,
                                  const Uploads& uploads, uint64_t max_message_bytes);

}  // namespace filprove::frontends
