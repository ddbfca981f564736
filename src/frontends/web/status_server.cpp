#include "frontends/web/status_server.h"

#include "base/text.h"
#include "engine/engine.h"
#include "frontends/acceptor.h"
#include "frontends/metrics.h"
#include "frontends/web/history_routes.h"
#include "frontends/web/status_json.h"
#include "telemetry/trace.h"

namespace filprove::frontends {
namespace {

constexpr size_t kMaxConnections = 512;
constexpr const char* kJson = "application/json";

// The build turns the page into a list of byte values.
constexpr unsigned char kPage[] = {
#include "status_page.inc"
    0};

// Nothing for a path that is the history's, or nobody's.
std::optional<HttpResponse> from_engine(const HttpRequest& request,
                                        const FrontendContext& context) {
  const engine::Engine& engine = context.engine;
  const std::string& path = request.path;
  if (path == "/") {
    return HttpResponse{200,
                        reinterpret_cast<const char*>(kPage),
                        "text/html; charset=utf-8",
                        {{"Content-Security-Policy",
                          "default-src 'none'; script-src 'unsafe-inline'; style-src "
                          "'unsafe-inline'; img-src data:; connect-src 'self'"}}};
  }
  if (path == "/status") {
    return HttpResponse{200,
                        status_json(engine.status(), context.recorder),
                        kJson,
                        {{"Access-Control-Allow-Origin", "*"}}};
  }
  if (path == "/timeline") {
    const uint64_t cursor = whole_number<uint64_t>(request.parameter("since")).value_or(0);
    return HttpResponse{200, timeline_json(engine.timeline(cursor), engine.started()), kJson};
  }
  if (path == "/trace") {
    return HttpResponse{200,
                        telemetry::chrome_trace(engine.timeline().spans),
                        kJson,
                        {{"Content-Disposition", "attachment; filename=\"filprove-trace.json\""}}};
  }
  if (path != "/metrics") return std::nullopt;
  return HttpResponse{200, context.metrics.text(engine.status()),
                      "text/plain; version=0.0.4; charset=utf-8"};
}

void serve(const std::shared_ptr<HttpCall>& call, const FrontendContext& context) {
  const HttpRequest& request = call->request();
  if (request.method != "GET" && request.method != "HEAD") {
    call->respond({405, "Only GET is served.\n"});
  } else if (request.path == "/health") {  // these two never queue behind other requests
    const std::string_view state = context.engine.status().state();
    call->respond({state == "serving" ? 200 : 503, concat(state, '\n')});
  } else if (request.path == "/ready") {
    const std::string reason = context.engine.status().unready();
    call->respond(reason.empty() ? HttpResponse{200, "ready\n"}
                                 : HttpResponse{503, printable(reason) + '\n'});
  } else {
    call->offload([call, context] {
      auto response = from_engine(call->request(), context);
      response ? call->respond(std::move(*response)) : answer_from_history(call, context);
    });
  }
}

}  // namespace

StatusServer::StatusServer(Address address, const FrontendContext& context)
    : address_(std::move(address)) {
  if (!address_.socket.empty()) fail(Fault::kUsage, "the status listener needs host:port");
  const Listening listening = context.sockets.listen("status", address_);
  address_ = listening.address;
  http_ = std::make_unique<HttpServer>(listening, HttpLimits{connection_limit(kMaxConnections, 1)},
                                       [context](const auto& call) { serve(call, context); });
}

StatusServer::~StatusServer() = default;

void StatusServer::stop_accepting() { http_->stop_accepting(); }

bool StatusServer::has_clients() const { return http_->connections() > 0; }

}  // namespace filprove::frontends
