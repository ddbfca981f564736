#include "server/status_server.h"

#include <httplib.h>

#include <charconv>
#include <thread>

#include "engine/trace.h"
#include "server/status_json.h"

namespace filprove::server {
namespace {

using httplib::Request;
using httplib::Response;

constexpr size_t kThreads = 8;
constexpr const char* kJson = "application/json";

// The build turns the page into a list of byte values.
constexpr unsigned char kPage[] = {
#include "status_page.inc"
    0};

void add_routes(httplib::Server& http, const engine::Engine& engine, const Metrics& metrics) {
  http.Get("/", [](const Request& /*request*/, Response& response) {
    response.set_header("Content-Security-Policy",
                        "default-src 'none'; script-src 'unsafe-inline'; style-src "
                        "'unsafe-inline'; img-src data:; connect-src 'self'");
    response.set_content(reinterpret_cast<const char*>(kPage), "text/html; charset=utf-8");
  });
  http.Get("/status", [&](const Request& /*request*/, Response& response) {
    response.set_header("Access-Control-Allow-Origin", "*");
    response.set_content(status_json(engine.status()), kJson);
  });
  http.Get("/timeline", [&](const Request& request, Response& response) {
    const std::string since = request.get_param_value("since");
    uint64_t cursor = 0;
    std::from_chars(since.data(), since.data() + since.size(), cursor);
    response.set_content(timeline_json(engine.timeline(cursor), engine.started()), kJson);
  });
  http.Get("/trace", [&](const Request& /*request*/, Response& response) {
    response.set_header("Content-Disposition", "attachment; filename=\"filprove-trace.json\"");
    response.set_content(engine::chrome_trace(engine.timeline().spans), kJson);
  });
  http.Get("/metrics", [&](const Request& /*request*/, Response& response) {
    response.set_content(metrics.text(engine.status()), "text/plain; version=0.0.4; charset=utf-8");
  });
  http.Get("/health", [&](const Request& /*request*/, Response& response) {
    const std::string_view state = engine.status().state();
    response.status = state == "serving" ? 200 : 503;
    response.set_content(concat(state, '\n'), "text/plain");
  });
}

}  // namespace

struct StatusServer::Running {
  httplib::Server http;
  std::thread thread;
};

StatusServer::StatusServer(Address address, const engine::Engine& engine, const Metrics& metrics)
    : address_(std::move(address)), running_(std::make_unique<Running>()) {
  if (!address_.socket.empty()) fail(Fault::kUsage, "the status listener needs host:port");
  httplib::Server& http = running_->http;
  http.new_task_queue = [] { return new httplib::ThreadPool(kThreads); };
  http.set_default_headers({{"Cache-Control", "no-store"}, {"X-Content-Type-Options", "nosniff"}});
  http.set_payload_max_length(0);
  // An open page must not keep a thread to itself.
  http.set_keep_alive_max_count(1);
  http.set_keep_alive_timeout(2);
  // The default would share the port with a second daemon.
  http.set_socket_options([](int descriptor) {
    const int yes = 1;
    setsockopt(descriptor, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
  });
  add_routes(http, engine, metrics);

  const std::string wanted = address_.text();
  if (address_.port == 0) {
    address_.port = http.bind_to_any_port(address_.host);
  } else if (!http.bind_to_port(address_.host, address_.port)) {
    address_.port = -1;
  }
  if (address_.port < 0) {
    fail(Fault::kMachine, "cannot listen on ", wanted,
         " for status: the port is taken, or the address is not this host's");
  }
  running_->thread = std::thread([&http] { http.listen_after_bind(); });
  http.wait_until_ready();
}

StatusServer::~StatusServer() {
  running_->http.stop();
  running_->thread.join();
}

}  // namespace filprove::server
