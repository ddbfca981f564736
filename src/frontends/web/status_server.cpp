#include "frontends/web/status_server.h"

#include <algorithm>

#include "base/text.h"
#include "engine/engine.h"
#include "frontends/acceptor.h"
#include "frontends/history_reads.h"
#include "frontends/http_server.h"
#include "frontends/metrics.h"
#include "frontends/status_json.h"
#include "telemetry/trace.h"

namespace filprove::frontends {
namespace {

using Call = std::shared_ptr<HttpCall>;
using Headers = decltype(HttpResponse::headers);

constexpr size_t kMaxConnections = 512;
constexpr std::chrono::seconds kLongestRead{3};
constexpr const char* kJson = "application/json";

// The build turns the page into a list of byte values.
constexpr unsigned char kPage[] = {
#include "status_page.inc"
    0};

// The page may run only its own inline code, and ask only its daemon and the fleet.
std::string page_policy(const WebOrigins& origins) {
  std::string policy =
      "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data:; "
      "connect-src 'self'";
  for (const std::string& origin : origins.fleet) {
    // A policy cannot name an IPv6 address, so any host on that port has to do.
    const size_t open = origin.find('[');
    policy += open == std::string::npos
                  ? concat(' ', origin)
                  : concat(' ', origin.substr(0, open), '*', origin.substr(origin.find(']') + 1));
  }
  return policy;
}

void respond(const Call& call, const Headers& headers, HttpResponse response) {
  std::ranges::copy(headers, std::back_inserter(response.headers));
  call->respond(std::move(response));
}

HttpResponse refusal(const Error& error) {
  if (error.fault() == Fault::kUsage) return {400, error.what()};
  return {error.fault() == Fault::kInput ? 404 : 503, error.what()};
}

}  // namespace

class StatusServer::Routes {
 public:
  Routes(FrontendContext context, WebOrigins origins)
      : context_(std::move(context)), origins_(std::move(origins)) {}

  void serve(const Call& call) const {
    const HttpRequest& request = call->request();
    const Headers headers = sharing_with(request.header("origin"));
    if (request.method != "GET" && request.method != "HEAD") {
      call->respond({405, "only GET is served\n"});
    } else if (request.path == "/health" || request.path == "/ready") {
      respond(call, headers, health(request.path));  // they never queue behind other requests
    } else {
      call->offload([this, call, headers] {
        auto response = from_engine(call->request());
        response ? respond(call, headers, std::move(*response)) : from_history(call, headers);
      });
    }
  }

 private:
  // A browser lets a page from another site read an answer only if the operator has named the site.
  [[nodiscard]] Headers sharing_with(const std::string& origin) const {
    if (std::ranges::count(origins_.fleet, origin) + std::ranges::count(origins_.readers, origin) ==
        0) {
      return {};
    }
    return {{"Access-Control-Allow-Origin", origin}};
  }

  [[nodiscard]] HttpResponse health(const std::string& path) const {
    const engine::Status status = context_.engine.status();
    if (path == "/health")
      return {status.state() == "serving" ? 200 : 503, concat(status.state(), '\n')};
    const std::string reason = status.unready();
    return reason.empty() ? HttpResponse{200, "ready\n"}
                          : HttpResponse{503, printable(reason) + '\n'};
  }

  [[nodiscard]] std::optional<HttpResponse> from_engine(const HttpRequest& request) const {
    const engine::Engine& engine = context_.engine;
    const std::string& path = request.path;
    if (path == "/") {
      return HttpResponse{200,
                          reinterpret_cast<const char*>(kPage),
                          "text/html; charset=utf-8",
                          {{"Content-Security-Policy", page_policy(origins_)}}};
    }
    if (path == "/status") return HttpResponse{200, status_json(context_, origins_.fleet), kJson};
    if (path == "/timeline") {
      const uint64_t cursor = whole_number<uint64_t>(request.parameter("since")).value_or(0);
      return HttpResponse{200, timeline_json(engine.timeline(cursor), engine.started()), kJson};
    }
    if (path == "/trace") {
      return HttpResponse{
          200,
          telemetry::chrome_trace(engine.timeline().spans),
          kJson,
          {{"Content-Disposition", "attachment; filename=\"filprove-trace.json\""}}};
    }
    if (path != "/metrics") return std::nullopt;
    return HttpResponse{200, context_.metrics.text(engine.status()),
                        "text/plain; version=0.0.4; charset=utf-8"};
  }

  void from_history(const Call& call, const Headers& headers) const {
    const auto done = [call, headers](std::future<std::string> answer) {
      try {
        respond(call, headers, {200, answer.get(), kJson});
      } catch (const std::exception&) {
        respond(call, headers, refusal(current_error()));
      }
    };
    call->respond_after(
        kLongestRead,
        {.status = 503, .body = "the history's disk does not answer", .headers = headers});
    try {
      read_history(context_, {call->request().path, call->request().parameters}, done);
    } catch (const Error& error) {
      respond(call, headers, refusal(error));
    }
  }

  const FrontendContext context_;
  const WebOrigins origins_;
};

StatusServer::StatusServer(Address address, const FrontendContext& context, WebOrigins origins)
    : address_(std::move(address)), routes_(std::make_unique<Routes>(context, std::move(origins))) {
  if (!address_.socket.empty()) fail(Fault::kUsage, "the status listener needs host:port");
  const Listening listening = context.sockets.listen("status", address_);
  address_ = listening.address;
  http_ = std::make_unique<HttpServer>(listening, HttpLimits{connection_limit(kMaxConnections, 1)},
                                       [this](const Call& call) { routes_->serve(call); });
}

StatusServer::~StatusServer() = default;

void StatusServer::stop_accepting() { http_->stop_accepting(); }

bool StatusServer::has_clients() const { return http_->connections() > 0; }

}  // namespace filprove::frontends
