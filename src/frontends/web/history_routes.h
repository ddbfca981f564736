// The history over HTTP, for the status page. docs/history.md lists the parameters and fields.
//   /jobs        finished jobs, the newest first, and the names of the circuits
//   /job         one job, by `number` or `id`
//   /job/trace   its spans, as a download that Perfetto opens
//   /trend       the series, and the proof times of one of them
// Kept requests are never served.
#pragma once

#include "frontends/frontend.h"
#include "frontends/http_server.h"

namespace filprove::frontends {

void answer_from_history(const std::shared_ptr<HttpCall>& call, const FrontendContext& context);

}  // namespace filprove::frontends
