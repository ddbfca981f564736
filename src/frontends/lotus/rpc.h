// One JSON-RPC call to the worker, from its head to its answer.
#pragma once

#include <memory>

#include "base/bytes.h"
#include "frontends/http_server.h"

namespace filprove::frontends::lotus {

// As Lotus's own servers.
inline constexpr size_t kMaxRequestBytes = 100 * kMiB;

// Throws kInput.
void require_within_limit(uint64_t request_bytes, uint64_t limit);

// JSON-RPC's. go-jsonrpc gives 1 to a method's own errors.
enum class RpcError : int16_t {
  kParse = -32700,
  kInvalidRequest = -32600,
  kNoSuchMethod = -32601,
  kInvalidParams = -32602,
  kMethodFailed = 1,
};

struct Rpc {
  // `result` is JSON.
  void succeed(std::string_view result) const;
  // With status 200 for a method's own error, and otherwise `status`.
  void refuse(RpcError code, std::string_view message, int status = 400) const;
  // As telemetry::Origin has it.
  [[nodiscard]] std::string caller() const { return "lotus " + http->request().peer; }

  std::shared_ptr<HttpCall> http;
  std::string id = "null";  // as JSON
};

}  // namespace filprove::frontends::lotus
