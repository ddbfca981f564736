#include "server/rpc_server.h"

#include <absl/log/globals.h>
#include <absl/log/initialize.h>
#include <absl/log/log_sink.h>
#include <absl/log/log_sink_registry.h>
#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/grpcpp.h>
#include <grpcpp/health_check_service_interface.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/log.h"
#include "server/rpc_service.h"

namespace filprove::server {
namespace {

constexpr std::chrono::seconds kGraceForCalls{2};

std::shared_ptr<grpc::ServerCredentials> credentials(const TlsFiles& tls) {
  if (tls.certificate.empty()) return grpc::InsecureServerCredentials();
  grpc::SslServerCredentialsOptions options;
  options.pem_key_cert_pairs = {{read_file(tls.key), read_file(tls.certificate)}};
  if (!tls.client_ca.empty()) {
    options.pem_root_certs = read_file(tls.client_ca);
    options.client_certificate_request = GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY;
  }
  return grpc::SslServerCredentials(options);
}

void set_transport(grpc::ServerBuilder& builder, const Config& config) {
  builder.SetMaxReceiveMessageSize(static_cast<int>(config.max_message_bytes));
  // Otherwise a second daemon could bind the port, and take half of the calls.
  builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
  // A request of 50 MB should not wait for the flow-control window to grow.
  builder.AddChannelArgument(GRPC_ARG_HTTP2_STREAM_LOOKAHEAD_BYTES, 8 << 20);
  // Notices a client whose host has vanished, so that its job is cancelled.
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, 60'000);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
}

}  // namespace

struct RpcServer::Running {
  Running() = default;
  Running(const Running&) = delete;
  Running& operator=(const Running&) = delete;
  ~Running() {
    if (server) server->Shutdown(std::chrono::system_clock::now() + kGraceForCalls);
  }

  std::shared_ptr<grpc::Service> service;
  std::unique_ptr<grpc::Server> server;
};

RpcServer::RpcServer(const Config& config, engine::Engine& engine, const Metrics& metrics)
    : address_(Address::parse(config.listen)), running_(std::make_unique<Running>()) {
  const bool is_unix = !address_.socket.empty();
  if (is_unix) clear_socket_path(address_.socket);

  grpc::EnableDefaultHealthCheckService(true);
  grpc::reflection::InitProtoReflectionServerBuilderPlugin();
  grpc::ServerBuilder builder;
  int port = 0;
  builder.AddListeningPort(address_.text(), credentials(config.tls), &port);
  set_transport(builder, config);
  running_->service = make_service(engine, metrics);
  builder.RegisterService(running_->service.get());

  // Nobody else may connect before the socket has its group and mode.
  const mode_t mask = umask(0177);
  running_->server = builder.BuildAndStart();
  umask(mask);
  if (!running_->server) {
    fail(Fault::kMachine, "cannot listen on ", address_.text(),
         ": the port is taken, or the address is not this host's",
         config.tls.certificate.empty() ? "" : ", or the TLS certificate or key is not valid");
  }
  if (is_unix) {
    set_socket_access(address_.socket, config.socket_group, config.socket_mode);
  } else {
    address_.port = port;
  }
  running_->server->GetHealthCheckService()->SetServingStatus("cuzk.v1.ProvingEngine", true);
}

RpcServer::~RpcServer() = default;

void RpcServer::report_not_serving() {
  running_->server->GetHealthCheckService()->SetServingStatus(false);
}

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

}  // namespace filprove::server
