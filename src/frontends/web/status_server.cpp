#include "frontends/web/status_server.h"

#include <httplib.h>

#include <charconv>

#include "base/text.h"
#include "engine/engine.h"
#include "frontends/metrics.h"
#include "frontends/web/history_routes.h"
#include "frontends/web/http_server.h"
#include "frontends/web/status_json.h"
#include "telemetry/trace.h"

namespace filprove::frontends {
namespace {

using httplib::Request;
using httplib::Response;

constexpr const char* kJson = "application/json";

// The build turns the page into a list of byte values.
constexpr unsigned char kPage[] = {
#include "status_page.inc"
    0};

void add_routes(httplib::Server& http, const FrontendContext& context) {
  const engine::Engine& engine = context.engine;
  const Metrics& metrics = context.metrics;
  add_history_routes(http, context);
  http.Get("/", [](const Request& /*request*/, Response& response) {
    response.set_header("Content-Security-Policy",
                        "default-src 'none'; script-src 'unsafe-inline'; style-src "
                        "'unsafe-inline'; img-src data:; connect-src 'self'");
    response.set_content(reinterpret_cast<const char*>(kPage), "text/html; charset=utf-8");
  });
  http.Get("/status",
           [&, recorder = context.recorder](const Request& /*request*/, Response& response) {
             response.set_header("Access-Control-Allow-Origin", "*");
             response.set_content(status_json(engine.status(), recorder), kJson);
           });
  http.Get("/timeline", [&](const Request& request, Response& response) {
    const std::string since = request.get_param_value("since");
    uint64_t cursor = 0;
    std::from_chars(since.data(), since.data() + since.size(), cursor);
    response.set_content(timeline_json(engine.timeline(cursor), engine.started()), kJson);
  });
  http.Get("/trace", [&](const Request& /*request*/, Response& response) {
    response.set_header("Content-Disposition", "attachment; filename=\"filprove-trace.json\"");
    response.set_content(telemetry::chrome_trace(engine.timeline().spans), kJson);
  });
  http.Get("/metrics", [&](const Request& /*request*/, Response& response) {
    response.set_content(metrics.text(engine.status()), "text/plain; version=0.0.4; charset=utf-8");
  });
  http.Get("/health", [&](const Request& /*request*/, Response& response) {
    const std::string_view state = engine.status().state();
    response.status = state == "serving" ? 200 : 503;
    response.set_content(concat(state, '\n'), "text/plain");
  });
  http.Get("/ready", [&](const Request& /*request*/, Response& response) {
    const std::string reason = engine.status().unready();
    response.status = reason.empty() ? 200 : 503;
    response.set_content(concat(reason.empty() ? "ready" : printable(reason), '\n'),
                         "text/plain; charset=utf-8");
  });
}

}  // namespace

StatusServer::StatusServer(Address address, const FrontendContext& context)
    : address_(std::move(address)) {
  if (!address_.socket.empty()) fail(Fault::kUsage, "the status listener needs host:port");
  const Listening listening = context.sockets.listen("status", address_);
  address_ = listening.address;
  const auto set_up = [&](httplib::Server& http) {
    http.set_default_headers(
        {{"Cache-Control", "no-store"}, {"X-Content-Type-Options", "nosniff"}});
    add_routes(http, context);
  };
  http_ = std::make_unique<HttpServer>(listening, set_up,
                                       std::vector<std::string>{"/health", "/ready"});
}

StatusServer::~StatusServer() = default;

void StatusServer::stop_accepting() { http_->stop_accepting(); }

bool StatusServer::has_clients() const { return http_->connections() > 0; }

}  // namespace filprove::frontends
