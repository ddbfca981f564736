#include "frontends/lotus/rpc.h"

#include "base/error.h"
#include "base/text.h"

namespace filprove::frontends::lotus {
namespace {

void respond(const Rpc& rpc, int status, std::string_view member) {
  rpc.http->respond({status, concat(R"({"jsonrpc":"2.0","id":)", rpc.id, ',', member, "}\n"),
                     "application/json"});
}

}  // namespace

void require_within_limit(uint64_t request_bytes, uint64_t limit) {
  if (request_bytes <= limit) return;
  fail(Fault::kInput, "the request is past the limit of ", format_size(limit));
}

void Rpc::succeed(std::string_view result) const {
  respond(*this, 200, concat(R"("result":)", result));
}

void Rpc::refuse(RpcError code, std::string_view message, int status) const {
  respond(*this, code == RpcError::kMethodFailed ? 200 : status,
          concat(R"("error":{"code":)", static_cast<int>(code), R"(,"message":)",
                 json_string(message), '}'));
}

}  // namespace filprove::frontends::lotus
