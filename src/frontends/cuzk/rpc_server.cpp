#include "frontends/cuzk/rpc_server.h"

#include <absl/log/globals.h>
#include <absl/log/initialize.h>
#include <absl/log/log_sink.h>
#include <absl/log/log_sink_registry.h>
#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/grpcpp.h>
#include <grpcpp/health_check_service_interface.h>
#include <grpcpp/server_posix.h>

#include "base/log.h"
#include "frontends/cuzk/relay.h"
#include "frontends/cuzk/rpc_service.h"

namespace filprove::frontends {
namespace {

constexpr std::chrono::seconds kGraceForCalls{2};
constexpr size_t kMaxConnections = 1024;
constexpr int kMaxCallsPerConnection = 4096;
constexpr int kMaxThreads = 16;  // for gRPC's own services

void set_transport(grpc::ServerBuilder& builder, const CuzkSettings& settings) {
  builder.SetMaxReceiveMessageSize(static_cast<int>(settings.max_message_bytes));
  builder.SetResourceQuota(grpc::ResourceQuota().SetMaxThreads(kMaxThreads));
  builder.AddChannelArgument(GRPC_ARG_MAX_CONCURRENT_STREAMS, kMaxCallsPerConnection);
  // A call can send only this much until the service reads it. Probing would widen the window.
  builder.AddChannelArgument(GRPC_ARG_HTTP2_STREAM_LOOKAHEAD_BYTES, 65535);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_BDP_PROBE, 0);
  // Notices a client whose host has vanished, so that its job is cancelled.
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, 60'000);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  // A client may do the same, as often as it likes. By default gRPC hangs up on the third ping.
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_PING_STRIKES, 0);
}

// An address that the operator chose is served even if systemd passes a socket on another.
Listening listen(const CuzkSettings& settings, Sockets& sockets) {
  const auto once = [&] {
    return sockets.listen(Sockets::kRpc, Address::parse(settings.listen),
                          {settings.socket_group, settings.socket_mode});
  };
  Listening listening = once();
  if (listening.is_elsewhere && settings.listen != kDefaultAddress) {
    const Listening chosen = once();
    std::ranges::copy(chosen.descriptors, std::back_inserter(listening.descriptors));
    log_info("daemon.listen is served too, but systemd does not hold it through a restart",
             {{"address", chosen.address.text()}});
  }
  return listening;
}

// Sends gRPC's own complaints to our log instead of stderr.
void capture_grpc_log() {
  struct Sink : absl::LogSink {
    void Send(const absl::LogEntry& entry) override {
      const bool serious = entry.log_severity() >= absl::LogSeverity::kError;
      log_record(serious ? LogLevel::kWarn : LogLevel::kDebug, "gRPC reports",
                 {{"text", entry.text_message()}});
    }
  };
  // Never destroyed: gRPC's threads may log while the process exits.
  [[maybe_unused]] static const Sink* const installed = [] {
    auto* sink = new Sink;
    absl::InitializeLog();
    absl::SetStderrThreshold(absl::LogSeverityAtLeast::kFatal);
    absl::AddLogSink(sink);
    return sink;
  }();
}

}  // namespace

struct RpcServer::Running {
  Running() = default;
  Running(const Running&) = delete;
  Running& operator=(const Running&) = delete;
  ~Running() {
    if (acceptor) acceptor->stop_accepting();
    std::unique_lock lock(mutex);
    is_stopping = true;
    lock.unlock();
    if (server) server->Shutdown(std::chrono::system_clock::now() + kGraceForCalls);
    // The last answers may still be in a relay.
    const Clock::time_point limit = Clock::now() + std::chrono::milliseconds(250);
    while (acceptor && acceptor->connections() > 0 && Clock::now() < limit) {
      std::this_thread::sleep_for(std::chrono::milliseconds(5));
    }
  }

  std::unique_ptr<Connection> greet(Descriptor client) {
    const std::scoped_lock lock(mutex);
    return make_relay(Transport(std::move(client), tls), uploads, pairs);
  }

  void serve(Descriptor socket) {
    const std::scoped_lock lock(mutex);
    if (!is_stopping) grpc::AddInsecureChannelFromFd(server.get(), socket.release());
  }

  TlsFiles tls_files;
  std::mutex mutex;  // for the next two
  TlsContext tls;
  bool is_stopping = false;
  Uploads uploads;
  const size_t most_connections = connection_limit(kMaxConnections, kDescriptorsPerRelay);
  SocketPairs pairs{most_connections, std::bind_front(&Running::serve, this)};
  std::shared_ptr<void> service;
  std::unique_ptr<grpc::Server> server;
  std::optional<Acceptor> acceptor;
};

RpcServer::RpcServer(const CuzkSettings& settings, const FrontendContext& context)
    : running_(std::make_unique<Running>()) {
  capture_grpc_log();
  running_->tls_files = settings.tls;
  running_->tls = load_tls(settings.tls);
  const Listening listening = listen(settings, context.sockets);
  address_ = listening.address;

  grpc::EnableDefaultHealthCheckService(true);
  grpc::reflection::InitProtoReflectionServerBuilderPlugin();
  grpc::ServerBuilder builder;
  set_transport(builder, settings);
  running_->service = add_service(builder, context, running_->uploads, settings.max_message_bytes);
  running_->server = builder.BuildAndStart();
  if (!running_->server) fail(Fault::kMachine, "gRPC does not start; the log says why");
  running_->server->GetHealthCheckService()->SetServingStatus("cuzk.v1.ProvingEngine", true);
  running_->acceptor.emplace(listening, running_->most_connections,
                             std::bind_front(&Running::greet, running_.get()));
}

RpcServer::~RpcServer() = default;

void RpcServer::begin_drain() {
  running_->server->GetHealthCheckService()->SetServingStatus(false);
}

void RpcServer::stop_accepting() { running_->acceptor->stop_accepting(); }

bool RpcServer::has_clients() const { return running_->acceptor->connections() > 0; }

void RpcServer::reload() {
  TlsContext fresh = load_tls(running_->tls_files);
  const std::scoped_lock lock(running_->mutex);
  running_->tls = std::move(fresh);
}

}  // namespace filprove::frontends
