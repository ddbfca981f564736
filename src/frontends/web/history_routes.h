// The history over HTTP, for the status page. docs/history.md lists the parameters and fields.
//   /jobs        finished jobs, the newest first, and the names of the circuits
//   /job         one job, by `number` or `id`
//   /job/trace   its spans, as a download that Perfetto opens
//   /trend       the series, and the proof times of one of them
// Kept requests are never served.
#pragma once

#include "frontends/frontend.h"

namespace httplib {
class Server;
}

namespace filprove::frontends {

void add_history_routes(httplib::Server& http, const FrontendContext& context);

}  // namespace filprove::frontends
